//! The Envoy in front of a store in a chaos experiment. It is the link that is cut, and the address
//! that moves at a failover.

use std::{fs, io, net::SocketAddr, path::PathBuf};

use mesh::envoy::MAIN_FILE;

use crate::{DataDir, data_dir};

const UPSTREAM_FILE: &str = "upstream.yaml";

/// Returns the name of the proxy's process.
pub fn get_name(store: &str) -> String {
    format!("{store}-proxy")
}

/// Returns the directory that Envoy must run in.
pub fn write_config(
    data_dir: &DataDir,
    store: &str,
    listen: SocketAddr,
    upstream: SocketAddr,
) -> io::Result<PathBuf> {
    let directory = data_dir.run().join(get_name(store));
    fs::create_dir_all(&directory)?;
    let config = format!(
        include_str!("store_proxy.yaml"),
        host = listen.ip(),
        port = listen.port(),
        upstream_file = UPSTREAM_FILE
    );
    fs::write(directory.join(MAIN_FILE), config)?;
    set_upstream(data_dir, store, upstream)?;
    Ok(directory)
}

/// Applies to new connections only, as a change of a DNS record does.
pub fn set_upstream(data_dir: &DataDir, store: &str, upstream: SocketAddr) -> io::Result<()> {
    let config =
        format!(include_str!("store_upstream.yaml"), host = upstream.ip(), port = upstream.port());
    data_dir::replace(&data_dir.run().join(get_name(store)).join(UPSTREAM_FILE), &config)
}
