//! `AccessService`.

use mesh::Caller;
use proto::{
    access::{self as pb, access_service_server::AccessService},
    error::{about, invalid},
    input,
    paging::Page,
    time,
};
use strum::VariantNames;
use tonic::{Code, Request, Response, Status};

use crate::{
    keys::{Key, Keys},
    policy::{self, Role},
};

const NAME_MAX_BYTES: usize = 64;

type Reply<T> = Result<Response<T>, Status>;

pub struct Api {
    pub keys: Keys,
}

#[tonic::async_trait]
impl AccessService for Api {
    async fn get_caller(
        &self,
        request: Request<pb::GetCallerRequest>,
    ) -> Reply<pb::GetCallerResponse> {
        let Caller { name: caller, role, .. } = Caller::of(&request);
        let closed = role.parse().into_iter().flat_map(policy::closed_to);
        let roles_needed = closed.map(|(method, least)| (method, least.to_string())).collect();
        Ok(Response::new(pb::GetCallerResponse { caller, role, roles_needed }))
    }

    async fn create_key(
        &self,
        request: Request<pb::CreateKeyRequest>,
    ) -> Reply<pb::CreateKeyResponse> {
        let pb::CreateKeyRequest { name, role } = request.into_inner();
        input::required_line("name", &name, NAME_MAX_BYTES)?;
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
            return Err(invalid(
                "name",
                "can have only letters, digits, dots, dashes and underscores",
            ));
        }
        let unknown = |_| invalid("role", format!("must be one of {}", Role::VARIANTS.join(", ")));
        let created = self.keys.create(name, role.parse().map_err(unknown)?).await?;
        let taken = || {
            about(
                "name",
                Code::AlreadyExists,
                "KEY_EXISTS",
                "belongs to another key, even if that is revoked",
            )
        };
        let (key, secret) = created.ok_or_else(taken)?;
        tracing::info!(name = key.name, role = %key.role, "key created");
        Ok(Response::new(pb::CreateKeyResponse { key: Some(present(key)), secret }))
    }

    async fn list_keys(
        &self,
        request: Request<pb::ListKeysRequest>,
    ) -> Reply<pb::ListKeysResponse> {
        let request = request.into_inner();
        let (keys, next_page_token) =
            self.keys.list(&Page::parse("keys", request.page_size, &request.page_token)?).await?;
        Ok(Response::new(pb::ListKeysResponse {
            keys: keys.into_iter().map(present).collect(),
            next_page_token,
        }))
    }

    async fn revoke_key(
        &self,
        request: Request<pb::RevokeKeyRequest>,
    ) -> Reply<pb::RevokeKeyResponse> {
        let key = self.keys.revoke(request.into_inner().name).await?;
        let key = key.ok_or_else(|| {
            about("name", Code::NotFound, "KEY_NOT_FOUND", "no key has this name")
        })?;
        tracing::info!(name = key.name, "key revoked");
        Ok(Response::new(pb::RevokeKeyResponse { key: Some(present(key)) }))
    }

    async fn check_key(
        &self,
        request: Request<pb::CheckKeyRequest>,
    ) -> Reply<pb::CheckKeyResponse> {
        let name = request.into_inner().name;
        input::required_line("name", &name, NAME_MAX_BYTES)?;
        Ok(Response::new(pb::CheckKeyResponse { valid: self.keys.is_valid(name).await? }))
    }
}

fn present(key: Key) -> pb::Key {
    pb::Key {
        name: key.name,
        role: key.role.to_string(),
        created_at: Some(time::encode(key.created_at)),
        revoked_at: key.revoked_at.map(time::encode),
    }
}
