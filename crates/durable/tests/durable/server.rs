use std::{
    net::SocketAddr,
    process::Stdio,
    time::{Duration, Instant},
};

use durable::{Config, Engine};
use stack::{Ports, tools::Tool};
use tokio::process::{Child, Command};

/// A real Temporal, in memory.
pub struct Temporal {
    pub engine: Engine,
    pub address: SocketAddr,
    pub ports: Ports,
    _server: Child,
}

impl Temporal {
    pub async fn start() -> Self {
        let mut ports = Ports::default();
        let address = ports.claim_any().unwrap();
        let mut server = Command::new(Tool::Temporal.ensure().unwrap());
        server.args([
            "server",
            "start-dev",
            "--headless",
            "--ip=127.0.0.1",
            &format!("--port={}", address.port()),
        ]);
        server.arg("--dynamic-config-value=frontend.enableServerVersionCheck=false");
        let server =
            server.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();

        let engine = Engine::new(Config::at(address), "tests").unwrap();
        eventually(async || engine.backlog().await.is_ok()).await;
        Self { engine, address, ports, _server: server }
    }

    /// What `temporal … --output json` prints.
    pub async fn cli(&self, arguments: &[&str]) -> String {
        let mut temporal = Command::new(Tool::Temporal.ensure().unwrap());
        let output = temporal
            .args(arguments)
            .args(["--output=json", &format!("--address={}", self.address)])
            .output();
        String::from_utf8(output.await.unwrap().stdout).unwrap()
    }

    pub async fn history(&self, id: &str) -> String {
        self.cli(&["workflow", "show", "-w", id]).await
    }

    pub async fn until_history_has(&self, id: &str, text: &str) {
        eventually(async || self.history(id).await.contains(text)).await;
    }
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < give_up, "gave up waiting");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
