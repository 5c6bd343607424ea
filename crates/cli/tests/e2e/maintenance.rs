//! What a stack that runs for years needs: certificate renewal and log rotation.

use std::{
    fs::{self, File},
    io::Write,
    process::Stdio,
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    time::timeout,
};

use crate::harness::{Mesh, eventually, loyalty};

const EXPIRY_METRIC: &str = "loyalty_certificate_expiry_timestamp_seconds";

#[tokio::test]
async fn certificates_are_renewed_while_the_stack_runs() {
    let mesh = Mesh::start("access.certificate_lifetime = '20s'").await;
    let get_time = || Timestamp::now().as_second() as f64;
    let first_expiry = mesh.metric("loyalty", EXPIRY_METRIC).await;
    assert!((first_expiry - get_time()).abs() <= 20.0, "{first_expiry}");

    eventually(async || get_time(), |time| *time > first_expiry + 1.0).await;
    let get_expiry = async || mesh.metric("loyalty", EXPIRY_METRIC).await;
    eventually(get_expiry, |expiry| *expiry > get_time()).await;
    // This forces new handshakes: with the gateway as a client, and with customer as a server.
    assert!(mesh.cli(&["restart", "loyalty-sidecar"]).await.status.success());
    mesh.until_healthy().await;
    mesh.enrolled("ann", 10).await;
}

#[tokio::test]
async fn certificates_from_a_saved_authority_trust_each_other() {
    let directory = tempfile::tempdir().unwrap();
    for arguments in [&["first", "--authority=ca"][..], &["second", "--authority=ca"], &["other"]] {
        let status = loyalty().arg("certs").args(arguments).current_dir(&directory).status().await;
        assert!(status.unwrap().success());
    }
    for (name, is_trusted) in [("first", true), ("second", true), ("other", false)] {
        let mut openssl = Command::new("openssl");
        openssl.args(["verify", "-CAfile", "first/gateway/ca.crt"]);
        openssl.arg(format!("{name}/loyalty/tls.crt")).current_dir(&directory);
        let output = openssl.output().await.unwrap();
        assert_eq!(output.status.success(), is_trusted, "{output:?}");
    }
}

#[tokio::test]
async fn a_log_is_rotated_while_its_process_runs_and_can_be_followed() {
    let mesh = Mesh::start("").await;
    let log_file = mesh.data_dir().join("logs/email.log");
    let mut follower = loyalty();
    follower.args(["logs", "--follow", "email", "--data-dir"]).arg(mesh.data_dir());
    let mut follower = follower.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut read_until = async |expected: &str| {
        let read = async { while !lines.next_line().await.unwrap().unwrap().contains(expected) {} };
        timeout(Duration::from_secs(90), read).await.unwrap();
    };
    read_until("is listening").await;

    let filler = format!("{}\n", "x".repeat(1 << 20)).repeat(16);
    let mut log = File::options().append(true).open(&log_file).unwrap();
    log.write_all(format!("{filler}before rotation\n").as_bytes()).unwrap();
    eventually(async || fs::metadata(&log_file).unwrap().len(), |length| *length < 1 << 20).await;
    let rotated_log = fs::read_to_string(log_file.with_extension("old.log")).unwrap();
    assert!(rotated_log.contains("is listening") && rotated_log.contains("before rotation"));
    assert_eq!(mesh.manifest().processes["email"].restarts, 0);
    read_until("before rotation").await;

    // The process that was running during the rotation logs this as it stops.
    assert!(mesh.cli(&["restart", "email"]).await.status.success());
    read_until("draining").await;
    assert!(fs::metadata(&log_file).unwrap().len() < 1 << 20);
}
