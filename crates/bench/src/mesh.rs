//! A `loyalty up` with default settings.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, ensure};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use stack::{DataDir, Manifest};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::Instant,
};
use tonic::transport::{Channel, Endpoint};

/// Dropping it kills the stack.
pub struct Mesh {
    pub up: Child,
    pub gateway: Channel,
    pub http: Client<HttpConnector, String>,
    pub url: String,
    pub seconds_to_ready: f64,
    binary: PathBuf,
    _output: Lines<BufReader<ChildStdout>>,
    pub directory: TempDir,
}

impl Mesh {
    pub async fn start(binary: &Path) -> anyhow::Result<Self> {
        let (directory, began) = (tempfile::tempdir()?, Instant::now());
        let mut up = Command::new(binary);
        up.args(["up", "--port=0", "--data-dir"]).arg(directory.path().join("data"));
        let mut up = up.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut output = BufReader::new(up.stdout.take().context("no output")?).lines();
        while !output.next_line().await?.context("`loyalty up` ended")?.starts_with("ready") {}
        let seconds_to_ready = began.elapsed().as_secs_f64();

        let url = format!("http://localhost:{}", read_manifest(&directory)?.gateway.port());
        let gateway = Endpoint::from_shared(url.clone())?.connect().await?;
        let binary = std::path::absolute(binary)?;
        let http = Client::builder(TokioExecutor::new()).build_http();
        Ok(Self { up, gateway, http, url, seconds_to_ready, binary, _output: output, directory })
    }

    pub fn manifest(&self) -> anyhow::Result<Manifest> {
        read_manifest(&self.directory)
    }

    /// Runs one of the binary's commands, which must succeed, and returns how many seconds it took.
    pub async fn command(&self, arguments: &[&str]) -> anyhow::Result<f64> {
        let (mut command, began) = (Command::new(&self.binary), Instant::now());
        command.args(arguments).env("LOYALTY_ADDRESS", self.url.trim_start_matches("http://"));
        let output = command.current_dir(self.directory.path()).output().await?;
        let said = [output.stdout, output.stderr].concat();
        ensure!(
            output.status.success(),
            "loyalty {}: {}",
            arguments[0],
            String::from_utf8_lossy(&said)
        );
        Ok(began.elapsed().as_secs_f64())
    }
}

fn read_manifest(directory: &TempDir) -> anyhow::Result<Manifest> {
    Manifest::read(&DataDir::new(Some(&directory.path().join("data")))?)
}
