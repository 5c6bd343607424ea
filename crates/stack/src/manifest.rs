use std::{collections::BTreeMap, fs, io, net::SocketAddr, path::PathBuf};

use anyhow::{Context, bail, ensure};
use mesh::Service;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tonic::transport::{Channel, Endpoint};

use crate::{DataDir, data_dir};

/// What a running stack consists of. `loyalty up` keeps it current in the data directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub gateway: SocketAddr,
    /// Where the gateway passes on health checks, with neither TLS nor credentials.
    pub health: SocketAddr,
    /// `None` if Temporal is not this stack's own.
    pub temporal_ui: Option<SocketAddr>,
    pub processes: BTreeMap<String, ProcessEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessEntry {
    /// The service that it is a replica of.
    pub service: Option<String>,
    pub address: SocketAddr,
    /// Where a service or Temporal serves Prometheus metrics.
    pub metrics: Option<SocketAddr>,
    /// `None` while it is down, and if it is external.
    pub pid: Option<u32>,
    pub restarts: u32,
    /// The command to run it by hand, if `loyalty up` does not run it.
    pub external: Option<String>,
}

impl Manifest {
    pub fn read(data_dir: &DataDir) -> anyhow::Result<Self> {
        let shown = data_dir.path().display();
        ensure!(
            data_dir.is_in_use(),
            "the stack in {shown} is not running: start it with `loyalty up`"
        );
        let Ok(text) = fs::read_to_string(file(data_dir)) else {
            bail!("the stack in {shown} is still starting");
        };
        Ok(serde_json::from_str(&text)?)
    }

    /// A replica must pass its health check, and its service be reached through the gateway and a
    /// sidecar. Any other process must take a connection.
    pub async fn is_healthy(&self, process: &ProcessEntry) -> bool {
        let Some(Ok(service)) = process.service.as_deref().map(str::parse) else {
            return TcpStream::connect(process.address).await.is_ok();
        };
        let is_serving = async |address| match connect(address) {
            Ok(channel) => mesh::is_serving(channel, service).await,
            Err(_) => false,
        };
        is_serving(process.address).await && is_serving(self.health).await
    }

    /// Straight to a service's own port, where no credentials are asked for and no fault applies.
    pub fn channel_to(&self, service: Service) -> anyhow::Result<Channel> {
        connect(
            self.processes
                .get(service.name())
                .with_context(|| format!("{service} is not enabled"))?
                .address,
        )
    }

    pub(crate) fn write(&self, data_dir: &DataDir) -> io::Result<()> {
        data_dir::replace(&file(data_dir), &serde_json::to_string_pretty(self)?)
    }

    /// The process ids of an earlier run may belong to strangers by now.
    pub(crate) fn forget(data_dir: &DataDir) {
        let _ = fs::remove_file(file(data_dir));
    }
}

fn file(data_dir: &DataDir) -> PathBuf {
    data_dir.run().join("stack.json")
}

fn connect(address: SocketAddr) -> anyhow::Result<Channel> {
    Ok(Endpoint::from_shared(format!("http://{address}"))?.connect_lazy())
}
