//! Bounds the size of a process's log while the process runs.
//!
//! A process appends to its log directly, so that it never blocks on the supervisor. Rotation
//! therefore copies and truncates the file, as logrotate's `copytruncate` does.

use std::{
    convert::Infallible,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{task::spawn_blocking, time::sleep};

const MAX_LOG_BYTES: u64 = 16 << 20;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The file that has the previous contents of `log_file`.
pub fn get_rotated_path(log_file: &Path) -> PathBuf {
    log_file.with_extension("old.log")
}

pub(crate) async fn rotate_periodically(log_file: PathBuf) -> Infallible {
    let mut is_failing = false;
    loop {
        if fs::metadata(&log_file).is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES) {
            let file = log_file.clone();
            let result = spawn_blocking(move || rotate_log(&file)).await;
            let result = result.map_err(io::Error::from).flatten();
            if !is_failing && let Err(error) = &result {
                eprintln!("cannot rotate {}, retrying: {error}", log_file.display());
            }
            is_failing = result.is_err();
        }
        sleep(CHECK_INTERVAL).await;
    }
}

fn rotate_log(log_file: &Path) -> io::Result<()> {
    let mut log = File::options().read(true).write(true).open(log_file)?;
    let mut rotated_log = File::create(get_rotated_path(log_file))?;
    // This reads to the current end, and so includes what is appended during the copy.
    io::copy(&mut log, &mut rotated_log)?;
    log.set_len(0)
}
