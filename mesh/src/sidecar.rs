use std::net::SocketAddr;

use tonic::transport::{Channel, Endpoint};

use crate::Service;

/// The way out to other services: through this service's own Envoy, and then theirs.
#[derive(Clone, Copy, Debug)]
pub struct Sidecar(pub(crate) SocketAddr);

impl Sidecar {
    /// Connects on first use. The sidecar routes by authority, which is the callee's name.
    pub fn channel_to(self, callee: Service) -> anyhow::Result<Channel> {
        let endpoint = Endpoint::from_shared(format!("http://{}", self.0))?;
        Ok(endpoint.origin(format!("http://{callee}").parse()?).connect_lazy())
    }
}
