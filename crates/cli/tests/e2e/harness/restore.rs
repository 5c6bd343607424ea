//! A stack that starts from a backup.

use std::{fs, path::Path};

use super::{Mesh, channel, launch, loyalty};

impl Mesh {
    pub async fn start_from_backup(backup_file: &Path, config: &str, arguments: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut restore = loyalty();
        restore.arg("restore").arg(backup_file).arg("--data-dir=data").current_dir(&directory);
        let output = restore.output().await.unwrap();
        assert!(output.status.success(), "{output:?}");

        fs::write(directory.path().join("config.toml"), config).unwrap();
        let (up, address) = launch(directory.path(), arguments).await;
        Self { up, gateway: channel(address), address, directory }
    }
}
