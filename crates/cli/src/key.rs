//! `loyalty key`.

use proto::access::{self as pb, access_service_client::AccessServiceClient};
use serde_json::{Value, json};
use stack::Manifest;

use crate::target::{Target, explain};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key, and print its secret, which cannot be shown again
    Create {
        /// Such as till-12
        #[arg(long)]
        name: String,
        /// till, support, manager, operator or provider
        #[arg(long)]
        role: String,
    },
    /// List the keys
    List,
    /// Make a key useless, at once
    Revoke { name: String },
}

pub async fn run(Arguments { action, target }: Arguments) -> anyhow::Result<()> {
    let mut access =
        AccessServiceClient::new(target.service_or_gateway(mesh::Service::Access).await?);
    match action {
        Action::Create { name, role } => {
            let created = access
                .create_key(pb::CreateKeyRequest { name, role })
                .await
                .map_err(explain)?
                .into_inner();
            let key = describe(&created.key.unwrap_or_default());
            target.print(json!({ "key": key, "secret": created.secret }), &created.secret);
        }
        Action::List => {
            let (mut keys, mut request) = (Vec::new(), pb::ListKeysRequest::default());
            while {
                let page = access.list_keys(request.clone()).await.map_err(explain)?.into_inner();
                keys.extend(page.keys.iter().map(describe));
                request.page_token = page.next_page_token;
                !request.page_token.is_empty()
            } {}
            let cells = |key: &Value| {
                ["name", "role", "created_at", "revoked_at"]
                    .map(|field| key[field].as_str().unwrap_or("-").to_owned())
            };
            let rows = [["NAME", "ROLE", "CREATED", "REVOKED"].map(str::to_owned)]
                .into_iter()
                .chain(keys.iter().map(cells));
            let rows: Vec<_> = rows
                .map(|[name, role, created, revoked]| {
                    format!("{name:<23} {role:<9} {created:<21} {revoked}")
                })
                .collect();
            target.print(json!({ "keys": keys }), &rows.join("\n"));
        }
        Action::Revoke { name } => {
            let revoked =
                access.revoke_key(pb::RevokeKeyRequest { name }).await.map_err(explain)?;
            let key = revoked.into_inner().key.unwrap_or_default();
            target.print(json!({ "key": describe(&key) }), &format!("{} is revoked", key.name));
        }
    }
    Ok(())
}

/// Whether a local stack has any key.
pub async fn exists(stack: &Manifest) -> bool {
    let Ok(channel) = stack.channel_to(mesh::Service::Access) else { return false };
    let listed = AccessServiceClient::new(channel).list_keys(pb::ListKeysRequest::default()).await;
    listed.is_ok_and(|listed| !listed.get_ref().keys.is_empty())
}

fn describe(key: &pb::Key) -> Value {
    let time = |at: Option<prost_types::Timestamp>| {
        at.map(|at| prost_types::Timestamp { nanos: 0, ..at }.to_string())
    };
    json!({ "name": key.name, "role": key.role, "created_at": time(key.created_at), "revoked_at": time(key.revoked_at) })
}
