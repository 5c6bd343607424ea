use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::HeaderMap;
use url::form_urlencoded;

const NAME_HEADER: &str = "x-loyalty-caller";
const ROLE_HEADER: &str = "x-loyalty-role";
/// In seconds since the Unix epoch.
const EXPIRY_HEADER: &str = "x-loyalty-expires-at";

/// Who the gateway found a call to be from. The gateway drops these headers from clients, and a
/// sidecar takes them from the gateway alone.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Empty where the gateway asks for no credentials. It may be personal: do not log it.
    pub name: String,
    pub role: String,
    /// When the gateway stops accepting the caller's JWT. An API key does not expire.
    pub expires_at: Option<SystemTime>,
}

impl Caller {
    /// Precedes an API key's name in [`Caller::name`].
    pub const KEY_PREFIX: &str = "key:";
    pub(crate) const HEADERS: [&str; 3] = [NAME_HEADER, ROLE_HEADER, EXPIRY_HEADER];

    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        Self::from_headers(request.metadata().as_ref())
    }

    pub(crate) fn from_headers(headers: &HeaderMap) -> Self {
        let [name, role, expiry]: [String; 3] = Self::HEADERS.map(|header| {
            let encoded = headers.get(header).map(|value| value.as_bytes());
            form_urlencoded::parse(encoded.unwrap_or_default()).map(|(text, _)| text).collect()
        });
        let expires_at =
            expiry.parse().ok().and_then(|time| UNIX_EPOCH.checked_add(Duration::from_secs(time)));
        Self { name, role, expires_at }
    }

    pub fn headers(&self) -> Vec<(&'static str, String)> {
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect();
        let mut headers =
            vec![(NAME_HEADER, encode(&self.name)), (ROLE_HEADER, encode(&self.role))];
        headers.extend(self.expires_at.map(|expires_at| {
            let since_epoch = expires_at.duration_since(UNIX_EPOCH).unwrap_or_default();
            (EXPIRY_HEADER, since_epoch.as_secs().to_string())
        }));
        headers
    }
}
