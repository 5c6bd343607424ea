//! `loyalty backup` and `loyalty restore`.

use std::path::PathBuf;

use serde_json::json;
use stack::{DataDir, backup};

use crate::target::Target;

#[derive(clap::Args)]
pub struct BackupArguments {
    /// The .tar.gz file to write, which must not exist yet
    file: PathBuf,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct RestoreArguments {
    /// From `loyalty backup`
    file: PathBuf,
    /// Where to put it [default: that of `loyalty up`]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Move the data that is there aside. Without this, it is an error if there is any
    #[arg(long)]
    replace: bool,
}

pub fn save(BackupArguments { file, target }: BackupArguments) -> anyhow::Result<()> {
    let data_dir = target.data_dir()?;
    let paused_ms = backup::save(&data_dir, &file)?.map(|paused| paused.as_millis() as u64);
    let pause = paused_ms.map(|ms| format!(". The stack was paused for {ms} ms"));
    target.print(
        json!({ "file": file, "data_dir": data_dir.path(), "paused_ms": paused_ms }),
        &format!(
            "{} is saved in {}{}",
            data_dir.path().display(),
            file.display(),
            pause.unwrap_or_default()
        ),
    );
    Ok(())
}

pub fn restore(arguments: RestoreArguments) -> anyhow::Result<()> {
    let data_dir = DataDir::new(arguments.data_dir.as_deref())?;
    if let Some(aside) = backup::restore(&arguments.file, &data_dir, arguments.replace)? {
        println!("the data that was there is now in {}", aside.display());
    }
    println!("restored into {}: start `loyalty up` on it", data_dir.path().display());
    Ok(())
}
