//! Reads what the gateway's `jwt_authn` filter found. Only a token that it has verified has claims.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use envoy_types::pb::google::protobuf::{Struct, value::Kind};

use crate::policy::Role;

/// How long after `exp` Envoy accepts a token: the default of its `clock_skew_seconds`.
const EXPIRY_LEEWAY_SECONDS: f64 = 60.0;

/// Whom a key or a token identifies.
pub struct Principal {
    pub name: String,
    /// The highest of a token's roles, if it has any.
    pub role: Option<Role>,
    pub expires_at: Option<SystemTime>,
}

/// Returns the token's principal, or the reason that the token is invalid.
pub fn identify(verdict: &Struct, roles_claim: &str) -> Result<Principal, String> {
    let Some(Kind::StructValue(claims)) = field(verdict, "claims") else {
        let cause = field(verdict, "failure.message").and_then(text);
        return Err(format!("the token is not valid: {}", cause.unwrap_or("it was not verified")));
    };
    let subject = field(claims, "sub").and_then(text).filter(|subject| !subject.is_empty());
    let roles = match field(claims, roles_claim) {
        Some(Kind::ListValue(roles)) => {
            roles.values.iter().filter_map(|role| role.kind.as_ref()).collect()
        }
        role => Vec::from_iter(role),
    };
    let role = roles.into_iter().filter_map(|role| text(role)?.parse().ok()).max();
    let name = format!("jwt:{}", subject.ok_or("the token has no subject")?);
    let Some(Kind::NumberValue(expiry)) = field(claims, "exp") else {
        return Err("the token has no expiry".to_owned());
    };
    // An expiry that overflows is never reached.
    let since_epoch = Duration::try_from_secs_f64(expiry.max(0.0) + EXPIRY_LEEWAY_SECONDS).ok();
    Ok(Principal { name, role, expires_at: since_epoch.and_then(|it| UNIX_EPOCH.checked_add(it)) })
}

/// A name may be a URL with dots in it, as Auth0 has them, or a path, as in Keycloak's `realm_access.roles`.
fn field<'a>(fields: &'a Struct, name: &str) -> Option<&'a Kind> {
    if let Some(value) = fields.fields.get(name) {
        return value.kind.as_ref();
    }
    let (outer, rest) = name.split_once('.')?;
    let Kind::StructValue(inner) = field(fields, outer)? else { return None };
    field(inner, rest)
}

fn text(value: &Kind) -> Option<&str> {
    if let Kind::StringValue(text) = value { Some(text) } else { None }
}
