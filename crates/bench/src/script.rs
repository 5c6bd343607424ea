//! Plays `calls.txt`, by gRPC or by REST, from the contracts' descriptors alone.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use http_body_util::BodyExt;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use proto::descriptors::{self, http_rule, rule_part};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tonic::{
    Status,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use crate::{load::milliseconds, mesh::Mesh, shop::new_id};

const CALLS: &str = include_str!("calls.txt");
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Grpc,
    Rest,
}

/// Each method's latencies, in milliseconds.
pub type Timings = BTreeMap<String, Vec<f64>>;

pub fn public_methods() -> Vec<MethodDescriptor> {
    let methods = descriptors::pool().services().flat_map(|it| it.methods().collect::<Vec<_>>());
    methods.filter(|method| http_rule(method).is_some()).collect()
}

impl Mesh {
    /// Once through, with `$member` for the member. With `only_member`, just the calls about that.
    pub async fn play(
        &self,
        protocol: Protocol,
        (member, only_member): (&str, bool),
        timings: &mut Timings,
    ) -> anyhow::Result<()> {
        let mut values = Vec::from(
            [("$member", member), ("$n", &new_id()), ("$graph", include_str!("graph.json"))]
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        let methods = public_methods();
        let lines = CALLS.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        for line in lines.filter(|line| !only_member || line.contains("$member")) {
            let (call, capture) = line.split_once(" -> ").unwrap_or((line, ""));
            let call = values
                .iter()
                .fold(call.to_owned(), |call, (name, value)| call.replace(name, value));
            let (name, request) = call.split_once(' ').context("a line has no request")?;
            let method = methods.iter().find(|it| it.name() == name).context("no such method")?;
            let (variable, pointer) = capture.split_once(' ').unwrap_or_default();

            // What a call is to find may follow a moment after its cause.
            let give_up = Instant::now() + PATIENCE;
            let (reply, took) = loop {
                let began = Instant::now();
                match self.call(protocol, method, serde_json::from_str(request)?).await {
                    Ok(reply) if reply.pointer(pointer).is_some() => {
                        break (reply, milliseconds(began));
                    }
                    failed if Instant::now() > give_up => bail!("{call}: {failed:?}"),
                    _ => sleep(Duration::from_millis(20)).await,
                }
            };
            timings.entry(name.to_owned()).or_default().push(took);
            if let Some(text) = reply.pointer(pointer).and_then(Value::as_str) {
                let last_part = text.trim().rsplit('/').next().unwrap_or_default();
                values.insert(0, (variable.to_owned(), last_part.to_owned()));
            }
        }
        Ok(())
    }

    /// Of a stream, the first message.
    async fn call(
        &self,
        protocol: Protocol,
        method: &MethodDescriptor,
        request: Value,
    ) -> anyhow::Result<Value> {
        match protocol {
            Protocol::Grpc => self.by_grpc(method, request).await,
            Protocol::Rest => self.by_rest(method, request).await,
        }
    }

    async fn by_grpc(&self, method: &MethodDescriptor, request: Value) -> anyhow::Result<Value> {
        let request = tonic::Request::new(DynamicMessage::deserialize(method.input(), request)?);
        let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
        let mut client = tonic::client::Grpc::new(self.gateway.clone());
        client.ready().await?;
        let replies =
            client.server_streaming(request, path.parse()?, Dynamic(method.output())).await?;
        Ok(serde_json::to_value(replies.into_inner().message().await?)?)
    }

    async fn by_rest(
        &self,
        method: &MethodDescriptor,
        mut request: Value,
    ) -> anyhow::Result<Value> {
        let rule = http_rule(method).context("it has no route")?;
        let routes =
            ["get", "post", "put", "patch", "delete"].map(|verb| (verb, rule_part(&rule, verb)));
        let (verb, template) =
            routes.into_iter().find(|(_, path)| !path.is_empty()).context("no verb")?;
        let mut path = String::new();
        for (place, part) in template.split(['{', '}']).enumerate() {
            let bound = || take(&mut request, part).ok_or_else(|| anyhow!("{part} is missing"));
            path += &(place % 2 == 1).then(bound).transpose()?.unwrap_or(part.to_owned());
        }
        let body = match rule_part(&rule, "body").as_str() {
            "*" => Some(request.take()),
            field => request.as_object_mut().and_then(|fields| fields.remove(field)),
        };
        let query =
            request.as_object().into_iter().flatten().map(|(name, value)| (name, text(value)));
        let mut url = url::Url::parse(&format!("{}{path}", self.url))?;
        query.for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, &value));

        let call = http::Request::builder().method(&*verb.to_uppercase()).uri(url.as_str());
        let call = call.body(body.map(|it| it.to_string()).unwrap_or_default())?;
        let (mut response, mut reply) = (self.http.request(call).await?, Vec::new());
        while !reply.contains(&b'\n')
            && let Some(frame) = response.frame().await
        {
            reply.extend(frame?.into_data().unwrap_or_default());
        }
        ensure!(response.status().is_success(), "{}", String::from_utf8_lossy(&reply));
        Ok(serde_json::from_slice(reply.split(|byte| *byte == b'\n').next().unwrap_or_default())?)
    }
}

/// Removes the field at a path such as `customer.id`.
fn take(request: &mut Value, path: &str) -> Option<String> {
    match path.split_once('.') {
        Some((outer, inner)) => take(request.get_mut(outer)?, inner),
        None => request.as_object_mut()?.remove(path).as_ref().map(text),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Writes any message, and reads those of one type.
#[derive(Clone)]
struct Dynamic(MessageDescriptor);

impl Codec for Dynamic {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, bytes: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(bytes).map_err(|error| Status::from_error(error.into()))
    }
}

impl Decoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let message = DynamicMessage::decode(self.0.clone(), bytes);
        message.map(Some).map_err(|error| Status::from_error(error.into()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_script_calls_every_public_method() {
        for method in super::public_methods() {
            assert!(super::CALLS.contains(&format!("\n{} {{", method.name())), "{}", method.name());
        }
    }
}
