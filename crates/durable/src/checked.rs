use serde::{Serialize, de::DeserializeOwned};
use temporalio_common::{
    data_converters::{
        GenericPayloadConverter, PayloadConversionError, SerializationContext,
        TemporalDeserializable, TemporalSerializable,
    },
    protos::temporal::api::common::v1::Payload,
};

/// An update's argument, or `None` if it was missing or malformed. This lets the validator answer
/// in its own words, where the SDK would answer with a conversion error.
pub struct Checked<T>(pub Option<T>);

impl<T: DeserializeOwned + 'static> TemporalDeserializable for Checked<T> {
    fn from_payloads(
        context: &SerializationContext<'_>,
        payloads: Vec<Payload>,
    ) -> Result<Self, PayloadConversionError> {
        Ok(Self(context.converter.from_payloads(context, payloads).ok()))
    }
}

impl<T: Serialize + 'static> TemporalSerializable for Checked<T> {
    fn to_payload(
        &self,
        context: &SerializationContext<'_>,
    ) -> Result<Payload, PayloadConversionError> {
        context.converter.to_payload(context, &self.0)
    }
}
