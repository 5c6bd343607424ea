//! A stack's own Redis: one server, or a cluster of three primaries.

use std::{ffi::OsString, fs, net::SocketAddr, path::PathBuf};

use anyhow::ensure;

use crate::{DataDir, Ports};

/// Part of the stored format: a node's data is that of its slots.
const SLOTS: [&str; 3] = ["0-5460", "5461-10922", "10923-16383"];

pub struct Node {
    pub address: SocketAddr,
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
}

/// Claims the ports, and writes what the nodes start from.
pub fn prepare(data_dir: &DataDir, cluster: bool, ports: &mut Ports) -> anyhow::Result<Vec<Node>> {
    let node_directory = |index: usize| data_dir.redis().join(format!("node-{}", index + 1));
    // Otherwise Redis would start empty, beside a Temporal that has all the members.
    let is_empty = fs::read_dir(data_dir.redis())?.next().is_none();
    ensure!(
        is_empty || node_directory(0).exists() == cluster,
        "{} was made with redis.cluster = {}: set that, or pass another --data-dir",
        data_dir.path().display(),
        !cluster
    );
    if !cluster {
        return Ok(vec![Node::new(ports.claim_any()?, data_dir.redis())]);
    }

    let addresses = SLOTS.map(|_| anyhow::Ok((ports.claim_any()?, ports.claim_any()?.port())));
    let addresses = addresses.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
    let nodes = addresses.iter().enumerate().map(|(index, (address, bus_port))| {
        let mut node = Node::new(*address, node_directory(index));
        fs::create_dir_all(&node.directory)?;
        let view = data_dir.run().join(format!("redis-node-{}.conf", index + 1));
        fs::write(&view, cluster_view(&addresses, index))?;
        let settings = ["--cluster-enabled", "yes", "--cluster-port", &bus_port.to_string()];
        node.arguments.extend(settings.map(OsString::from));
        node.arguments.extend(["--cluster-config-file".into(), view.into()]);
        Ok(node)
    });
    nodes.collect()
}

impl Node {
    pub fn new(address: SocketAddr, directory: PathBuf) -> Self {
        let (host, port) = (address.ip().to_string(), address.port().to_string());
        let durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""];
        // Each member's ledger is a stream, for which Redis sets aside this much from the start.
        let small = ["--stream-node-max-bytes", "1024"];
        let arguments = ["--bind", &host, "--port", &port].into_iter().chain(durable).chain(small);
        Self { address, arguments: arguments.map(OsString::from).collect(), directory }
    }
}

/// The cluster as one node sees it, in the format of `CLUSTER NODES`, which is also how Redis stores
/// it. The ports differ from start to start, so the nodes cannot find each other by what they saved.
fn cluster_view(addresses: &[(SocketAddr, u16)], myself: usize) -> String {
    let lines = addresses.iter().zip(SLOTS).enumerate().map(|(index, ((at, bus_port), slots))| {
        let flags = if index == myself { "myself,master" } else { "master" };
        let (id, epoch) = (at.port(), index + 1);
        format!("{id:040x} {at}@{bus_port} {flags} - 0 0 {epoch} connected {slots}\n")
    });
    lines.collect()
}
