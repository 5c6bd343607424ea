//! Refuses the REST calls that Envoy's transcoder would read as something else than was meant.

use axum::{extract::Request, middleware::Next, response::Response};
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor};
use proto::{
    descriptors::{self, rule_part},
    error::invalid,
};
use tonic::Status;

pub async fn check(request: Request, next: Next) -> Response {
    match inspect(&request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => {
            // Envoy puts this header into spans, and the message repeats what the caller wrote. The
            // transcoder takes its message from the details.
            let mut response = refusal.into_http();
            response.headers_mut().remove("grpc-message");
            response
        }
    }
}

fn inspect(request: &Request) -> Result<(), Status> {
    let header =
        |name| request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let Some(body_fields) = header(super::REST_HEADER) else { return Ok(()) };
    let Some(method) = descriptors::method_at(request.uri().path()) else { return Ok(()) };
    let Some(rule) = descriptors::http_rule(&method) else { return Ok(()) };

    let url = header("x-envoy-original-path").unwrap_or_default();
    let mut query =
        url::form_urlencoded::parse(url.split_once('?').unwrap_or_default().1.as_bytes());
    if let Some((name, _)) = query.find(|(name, _)| is_bound(&rule, name)) {
        return Err(invalid(&name, "belongs in the path or the body, and not in the query"));
    }

    // The transcoder drops an unknown field, so `"percnt": 10` would break every call, not one in ten.
    let body = method.input().get_field_by_name(&rule_part(&rule, "body"));
    let body = body.and_then(|field| field.kind().as_message().cloned()).unwrap_or(method.input());
    body_fields.split_terminator(',').try_for_each(|path| resolve(&body, path))
}

/// Whether the path or the body gives this field. The transcoder would let the query override them.
fn is_bound(rule: &DynamicMessage, name: &str) -> bool {
    let fold = |text: &str| text.replace('_', "").to_lowercase();
    let (name, body) = (fold(name), fold(&rule_part(rule, "body")));
    let path =
        ["get", "post", "put", "patch", "delete"].map(|verb| fold(&rule_part(rule, verb))).concat();
    body == "*" || name.split('.').next() == Some(&body) || path.contains(&format!("{{{name}}}"))
}

fn resolve(body: &MessageDescriptor, path: &str) -> Result<(), Status> {
    let mut message = body.clone();
    for name in path.split('.') {
        let field = message.get_field_by_name(name).or(message.get_field_by_json_name(name));
        let Some(field) = field else {
            let known: Vec<_> = message.fields().map(|field| field.name().to_owned()).collect();
            let problem = format!("is not a field of {} [{}]", message.name(), known.join(", "));
            return Err(invalid(path, problem));
        };
        match field.kind() {
            Kind::Message(inner) if !field.is_map() => message = inner,
            _ => break,
        }
    }
    Ok(())
}
