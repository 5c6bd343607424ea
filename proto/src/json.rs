//! Messages in protobuf's JSON mapping. The module also suits `#[serde(with = "proto::json")]`.

use prost::Name;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde::{Deserializer, Serialize, Serializer, de, ser};

use crate::descriptors;

pub fn serialize<M: Name, S: Serializer>(message: &M, serializer: S) -> Result<S::Ok, S::Error> {
    let mut dynamic = DynamicMessage::new(descriptor::<M>());
    dynamic.transcode_from(message).map_err(ser::Error::custom)?;
    dynamic.serialize(serializer)
}

pub fn deserialize<'de, M: Name + Default, D: Deserializer<'de>>(json: D) -> Result<M, D::Error> {
    DynamicMessage::deserialize(descriptor::<M>(), json)?.transcode_to().map_err(de::Error::custom)
}

/// A message that serde can write and read.
#[derive(Clone, Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Json<M: Name + Default>(#[serde(with = "self")] pub M);

fn descriptor<M: Name>() -> MessageDescriptor {
    descriptors::pool().get_message_by_name(&M::full_name()).expect("the pool has every message")
}
