use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    ops::Range,
};

use anyhow::{Context, anyhow};

/// Below the ports that systems give to outgoing connections, one of which could otherwise take a
/// process's port while it restarts.
const PRIVATE: Range<u16> = 21_000..32_000;

/// The loopback ports of one stack. Each TCP port is claimed by holding the UDP port of the same
/// number, so that stacks which start together never pick the same.
#[derive(Default)]
pub struct Ports {
    claims: Vec<UdpSocket>,
}

impl Ports {
    pub fn claim(&mut self, port: u16) -> std::io::Result<SocketAddr> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let claim = UdpSocket::bind(address)?;
        TcpListener::bind(address)?;
        self.claims.push(claim);
        Ok(address)
    }

    pub fn claim_for_gateway(&mut self, port: u16) -> anyhow::Result<SocketAddr> {
        if port == 0 {
            return self.claim_any();
        }
        self.claim(port).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => {
                anyhow!("port {port} is in use: stop what has it, or pass another --port")
            }
            _ => anyhow!("cannot listen on port {port} ({error}): pass another --port"),
        })
    }

    pub fn claim_any(&mut self) -> anyhow::Result<SocketAddr> {
        PRIVATE.into_iter().find_map(|port| self.claim(port).ok()).context("no port is free")
    }
}
