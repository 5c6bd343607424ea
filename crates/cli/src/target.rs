//! The options of every command that talks to a running stack.

use std::{net::ToSocketAddrs, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use mesh::Service;
use serde_json::Value;
use stack::{DataDir, Manifest};
use tonic::{
    Code, Request, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

/// How often, a second apart, a call that is safe to repeat is tried.
const ATTEMPTS: u32 = 30;

/// A channel whose calls carry `LOYALTY_API_KEY`, if that is set.
pub type Connection = InterceptedService<Channel, Credentials>;

#[derive(Clone)]
pub struct Credentials(Option<MetadataValue<Ascii>>);

#[derive(clap::Args)]
pub struct Target {
    /// The stack's gateway. Put https:// before it if that has TLS
    #[arg(
        long,
        global = true,
        env = "LOYALTY_ADDRESS",
        default_value = "localhost:8080",
        value_name = "HOST:PORT"
    )]
    pub address: String,
    /// The data directory of a `loyalty up`, instead of its address
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Target {
    /// If the stack is a `loyalty up` on this machine.
    pub fn data_dir(&self) -> anyhow::Result<DataDir> {
        if self.data_dir.is_some() {
            return DataDir::new(self.data_dir.as_deref());
        }
        let address =
            self.address.split_once("://").map_or(self.address.as_str(), |(_, address)| address);
        let mut resolved = address
            .to_socket_addrs()
            .with_context(|| format!("--address {address} is not a HOST:PORT"))?;
        let local = resolved.find(|resolved| resolved.ip().is_loopback());
        DataDir::of_port(
            local.with_context(|| format!("{address} is not on this machine's loopback"))?.port(),
        )
    }

    pub async fn gateway(&self) -> anyhow::Result<Connection> {
        let address = match self.data_dir {
            Some(_) => format!("localhost:{}", Manifest::read(&self.data_dir()?)?.gateway.port()),
            None => self.address.clone(),
        };
        connect(address).await
    }

    /// Whoever can read the data directory of a `loyalty up` needs no key, or there could be no first one.
    pub async fn service_or_gateway(&self, service: Service) -> anyhow::Result<Connection> {
        let credentials = Credentials::from_environment()?;
        match self.data_dir().and_then(|data_dir| Manifest::read(&data_dir)) {
            Ok(manifest) if credentials.0.is_none() || self.data_dir.is_some() => {
                Ok(InterceptedService::new(manifest.channel_to(service)?, credentials))
            }
            _ => self.gateway().await,
        }
    }

    pub fn print(&self, json: Value, text: &str) {
        if self.json { println!("{json:#}") } else { println!("{text}") }
    }
}

impl Credentials {
    /// From the environment only, since other users can see a process's arguments.
    fn from_environment() -> anyhow::Result<Self> {
        let secret = std::env::var("LOYALTY_API_KEY").ok().filter(|secret| !secret.is_empty());
        let bearer = secret.map(|secret| format!("Bearer {}", secret.trim()).parse());
        Ok(Self(bearer.transpose().context("LOYALTY_API_KEY is not a key")?))
    }
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(bearer) = &self.0 {
            request.metadata_mut().insert("authorization", bearer.clone());
        }
        Ok(request)
    }
}

async fn connect(address: String) -> anyhow::Result<Connection> {
    let endpoint = match address.starts_with("https://") {
        true => Endpoint::from_shared(address.clone())?
            .tls_config(ClientTlsConfig::new().with_native_roots())?,
        false => {
            Endpoint::from_shared(format!("http://{}", address.trim_start_matches("http://")))?
        }
    };
    let channel = endpoint.connect().await.with_context(|| format!("cannot reach {address}"))?;
    Ok(InterceptedService::new(channel, Credentials::from_environment()?))
}

/// Repeats a call while the stack is restarting or busy, so that a long job outlives that.
pub async fn patiently<T>(
    mut call: impl AsyncFnMut() -> Result<tonic::Response<T>, Status>,
) -> anyhow::Result<T> {
    let mut attempts = 1;
    loop {
        match call().await {
            Err(status) if attempts < ATTEMPTS && is_passing(&status) => attempts += 1,
            reply => return reply.map(tonic::Response::into_inner).map_err(explain),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn is_passing(status: &Status) -> bool {
    use Code::*;
    // A connection that breaks is `Unknown` or `Cancelled`.
    matches!(
        status.code(),
        Unavailable | ResourceExhausted | DeadlineExceeded | Unknown | Cancelled
    )
}

pub fn explain(status: Status) -> anyhow::Error {
    match status.code() {
        Code::Unauthenticated => anyhow!("{}. Set LOYALTY_API_KEY to a key", status.message()),
        _ => anyhow!("{}", status.message()),
    }
}
