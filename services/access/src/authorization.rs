//! Envoy's external authorisation: the gateway asks here before it routes a call.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use envoy_types::pb::{
    envoy::{
        config::core::v3::{HeaderValue, HeaderValueOption},
        service::auth::v3::{
            AttributeContext, CheckRequest, CheckResponse, DeniedHttpResponse, OkHttpResponse,
            authorization_server::Authorization, check_response::HttpResponse,
        },
        r#type::v3::{HttpStatus, StatusCode},
    },
    google::rpc,
};
use mesh::{Caller, JwtConfig};
use proto::error::status;
use tonic::{Code, Request, Response, Status};

use crate::{
    claims::{self, Principal},
    keys::{Keys, SECRET_PREFIX},
    policy,
};

const JWT_FILTER: &str = "envoy.filters.http.jwt_authn";

pub struct Doorman {
    pub keys: Keys,
    pub jwt: Option<JwtConfig>,
}

#[tonic::async_trait]
impl Authorization for Doorman {
    async fn check(
        &self,
        request: Request<CheckRequest>,
    ) -> Result<Response<CheckResponse>, Status> {
        let (code, response) =
            match self.admit(request.into_inner().attributes.unwrap_or_default()).await {
                Ok(caller) => (Code::Ok, allow(&caller)),
                Err(refusal) => (refusal.code(), deny(refusal)?),
            };
        let status = Some(rpc::Status { code: code.into(), ..Default::default() });
        Ok(Response::new(CheckResponse {
            status,
            http_response: Some(response),
            ..Default::default()
        }))
    }
}

impl Doorman {
    async fn admit(&self, mut call: AttributeContext) -> Result<Caller, Status> {
        let http = call.request.take().and_then(|request| request.http).unwrap_or_default();
        let Principal { name, role, expires_at } =
            self.identify(http.headers.get("authorization"), &call).await?;
        let problem = match (policy::least_role(&http.path), role) {
            (Some(least), Some(role)) if role.may_call(&http.path, least) => {
                return Ok(Caller { name, role: role.to_string(), expires_at });
            }
            (Some(least), Some(role)) => {
                format!("this method needs the role {least}, and the caller has {role}")
            }
            (Some(_), None) => "the token names none of the roles".to_owned(),
            (None, _) => "no role may call this method".to_owned(),
        };
        Err(status(Code::PermissionDenied, "ROLE_REQUIRED", problem))
    }

    async fn identify(
        &self,
        header: Option<&String>,
        call: &AttributeContext,
    ) -> Result<Principal, Status> {
        let unknown =
            |problem: &str| status(Code::Unauthenticated, "CREDENTIALS_REQUIRED", problem);
        let bearer = header
            .and_then(|header| header.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, secret) =
            bearer.ok_or_else(|| unknown("send a key or a token as authorization: Bearer"))?;

        match &self.jwt {
            Some(jwt) if !secret.starts_with(SECRET_PREFIX) => {
                let verdict = call
                    .metadata_context
                    .as_ref()
                    .and_then(|all| all.filter_metadata.get(JWT_FILTER));
                claims::identify(verdict.unwrap_or(&Default::default()), &jwt.roles_claim)
                    .map_err(|problem| unknown(&problem))
            }
            _ => {
                let key = self.keys.with_secret(secret).await?;
                let key = key.ok_or_else(|| unknown("the key is unknown or revoked"))?;
                let name = format!("{}{}", Caller::KEY_PREFIX, key.name);
                Ok(Principal { name, role: Some(key.role), expires_at: None })
            }
        }
    }
}

fn allow(caller: &Caller) -> HttpResponse {
    HttpResponse::OkResponse(OkHttpResponse {
        headers: caller.headers().into_iter().map(header).collect(),
        // The secret goes no further than the gateway.
        headers_to_remove: vec!["authorization".to_owned()],
        ..Default::default()
    })
}

/// Any other error is passed on, and the gateway then refuses the call as UNAVAILABLE.
fn deny(refusal: Status) -> Result<HttpResponse, Status> {
    let mut headers = vec![
        header(("grpc-message", refusal.message().to_owned())),
        header(("grpc-status-details-bin", BASE64_STANDARD_NO_PAD.encode(refusal.details()))),
    ];
    let code = match refusal.code() {
        Code::PermissionDenied => StatusCode::Forbidden,
        Code::Unauthenticated => {
            headers.push(header(("www-authenticate", "Bearer".to_owned())));
            StatusCode::Unauthorized
        }
        _ => return Err(refusal),
    };
    let (status, body) = (Some(HttpStatus { code: code.into() }), refusal.message().to_owned());
    Ok(HttpResponse::DeniedResponse(DeniedHttpResponse { status, headers, body }))
}

fn header((name, value): (&str, String)) -> HeaderValueOption {
    let header = Some(HeaderValue { key: name.to_owned(), value, ..Default::default() });
    HeaderValueOption { header, ..Default::default() }
}
