//! The email service: templates, a mailbox, and a durable queue to an SMTP server.

mod api;
mod mailbox;
mod sender;
pub mod smtp;
mod templates;

use std::{path::PathBuf, sync::Arc};

use lettre::message::Mailbox as Sender;
use mesh::Server;
use proto::email::email_service_server::EmailServiceServer;
use serde::Deserialize;
use store::Redis;
use tokio::task::JoinSet;
use tonic::service::Routes;

/// The `[email]` section.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Such as `smtps://user:password@host`. Without it, messages stay in the mailbox.
    pub smtp_url: Option<String>,
    /// A PEM file of certificate authorities to trust for `smtp_url`, besides those of the system.
    pub smtp_ca_file: Option<PathBuf>,
    /// Such as `Shop <points@shop.example>`. Required with `smtp_url`.
    pub from: Option<Sender>,
}

/// The conversions of this service's keys, oldest first.
pub const MIGRATIONS: &[store::Migration] = &[];

pub async fn serve(mut server: Server, redis: Redis, config: Config) -> anyhow::Result<()> {
    // The SMTP server is not a dependency: while it is down, messages queue.
    server.depends_on("redis", &redis, Redis::ping);
    let mailbox = mailbox::Mailbox { redis };
    let sender = sender::SmtpSender::from_config(config, mailbox.clone(), &server)?.map(Arc::new);
    let mut background = JoinSet::new();
    if let Some(sender) = &sender {
        background.spawn(sender.clone().run(server.stopping()));
    }

    let api = api::Api { mailbox, templates: templates::Templates::new()?, sender };
    server.serve(Routes::new(EmailServiceServer::new(api))).await?;
    background.join_all().await;
    Ok(())
}
