//! The broker of a Kafka test: the `tansu` executable that `TEST_TANSU` names, or else
//! librdkafka's mock cluster.

use std::{any::Any, env, ffi::OsString, process::Stdio};

use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    mocking::MockCluster,
};
use tokio::{net::TcpStream, process::Command};

use crate::harness::{Port, eventually};

/// Stops on drop.
pub struct Broker {
    pub address: String,
    _server: Box<dyn Any>,
}

impl Broker {
    /// Each of `topics` has one partition.
    pub async fn start(topics: &[String]) -> Self {
        if let Some(executable) = env::var_os("TEST_TANSU") {
            return Self::start_tansu(executable, topics).await;
        }
        let cluster = MockCluster::new(1).unwrap();
        topics.iter().for_each(|topic| cluster.create_topic(topic, 1, 1).unwrap());
        Self { address: cluster.bootstrap_servers(), _server: Box::new(cluster) }
    }

    async fn start_tansu(executable: OsString, topics: &[String]) -> Self {
        let port = Port::free();
        let (address, url) = (port.address.to_string(), format!("tcp://{}", port.address));
        let process = Command::new(executable)
            .args(["broker", "--silent", "--storage-engine", "memory://tansu/"])
            .args(["--listener-url", &url, "--advertised-listener-url", &url])
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        eventually(async || TcpStream::connect(&address).await.is_ok(), |is_open| *is_open).await;

        let admin: AdminClient<_> =
            ClientConfig::new().set("bootstrap.servers", &address).create().unwrap();
        let topics: Vec<_> =
            topics.iter().map(|name| NewTopic::new(name, 1, TopicReplication::Fixed(1))).collect();
        for created in admin.create_topics(&topics, &AdminOptions::new()).await.unwrap() {
            created.unwrap();
        }
        Self { address, _server: Box::new((process, port)) }
    }
}
