//! `loyalty backup` and `loyalty restore`.

use std::{cell::Cell, fs, os::unix::fs::PermissionsExt, path::Path};

use futures::future::join_all;
use nix::sys::signal::Signal;

use crate::harness::{Mesh, loyalty, retrying, text};

/// Runs one of the two commands, and returns what it printed or its complaint.
async fn run(command: &str, file: &Path, data_dir: &Path, more: &[&str]) -> Result<String, String> {
    let mut loyalty = loyalty();
    loyalty.arg(command).arg(file).arg("--data-dir").arg(data_dir).args(more);
    let output = loyalty.output().await.unwrap();
    match output.status.success() {
        true => Ok(text(&output.stdout).to_owned()),
        false => Err(text(&output.stderr).to_owned()),
    }
}

#[tokio::test]
async fn a_backup_made_under_load_restores_stores_that_agree() {
    let mut mesh = Mesh::start("").await;
    let (data, file) = (mesh.data_dir(), mesh.data_dir().with_file_name("backup.tar.gz"));
    let ids = ["ann", "bob", "cy", "dee"];
    let members = join_all(ids.map(|id| mesh.enrolled(id, 100))).await;
    let voucher = members[0].spend("gift", 10).await.unwrap().voucher.unwrap();

    let is_saved = Cell::new(false);
    let load = members.iter().map(async |member| {
        for number in (0..).take_while(|_| !is_saved.get()) {
            retrying(async || member.earn(&number.to_string(), "1").await).await;
        }
        member.earn("too late", "1000").await.unwrap();
    });
    let save = async {
        assert!(run("backup", &file, &data, &[]).await.unwrap().contains("was paused for"));
        is_saved.set(true);
    };
    tokio::join!(join_all(load), save);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(run("backup", &file, &data, &[]).await.unwrap_err().contains("exists already"));
    assert!(run("restore", &file, &data, &["--replace"]).await.unwrap_err().contains("is running"));

    mesh.stop(Signal::SIGINT).await;
    assert!(run("restore", &file, &data, &[]).await.unwrap_err().contains("pass --replace"));
    let said = run("restore", &file, &data, &["--replace"]).await.unwrap();
    let aside = Path::new(said.lines().next().unwrap().split_once("is now in ").unwrap().1);
    mesh.start_again(&[]).await;
    for member in ids.map(|id| mesh.member(id)) {
        // A member whose stores disagreed would be frozen by this.
        let points = member.earn("after", "5").await.unwrap().balance.unwrap().points;
        assert!((95..1_000).contains(&points), "{points}");
        assert_eq!(member.ledger().await.last().unwrap().points_after, points);
    }
    mesh.until_delivered().await;
    assert_eq!(mesh.member("ann").vouchers().await[0].code, voucher.code);

    // What was moved aside is whole, and can be backed up while no stack runs on it.
    mesh.stop(Signal::SIGINT).await;
    let later = file.with_file_name("later.tar.gz");
    assert!(!run("backup", &later, aside, &[]).await.unwrap().contains("paused"));
    fs::remove_dir_all(&data).unwrap();
    run("restore", &later, &data, &[]).await.unwrap();
    mesh.start_again(&[]).await;
    assert!(mesh.member("bob").earn("after", "5").await.unwrap().balance.unwrap().points > 1_100);
}

#[tokio::test]
async fn a_damaged_backup_is_refused_and_changes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let (data, file) = (directory.path().join("data"), directory.path().join("backup.tar.gz"));
    assert!(run("backup", &file, &data, &[]).await.unwrap_err().contains("does not hold both"));
    assert!(run("restore", &file, &data, &[]).await.unwrap_err().contains("cannot read"));
    assert!(!data.exists() && !file.exists());

    let stored = ["redis", "temporal"].map(|store| data.join(store).join("data"));
    for file in &stored {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "before").unwrap();
    }
    run("backup", &file, &data, &[]).await.unwrap();
    fs::write(&stored[0], "after").unwrap();

    let whole = fs::read(&file).unwrap();
    let mut wrong_checksum = whole.clone();
    wrong_checksum[whole.len() - 8] ^= 1;
    for damaged in [&whole[..whole.len() / 2], &wrong_checksum, b"name,points\n", b""] {
        fs::write(&file, damaged).unwrap();
        let said = run("restore", &file, &data, &["--replace"]).await.unwrap_err();
        assert!(said.contains("is not from `loyalty backup`"), "{said}");
        assert_eq!(fs::read_to_string(&stored[0]).unwrap(), "after");
    }
}
