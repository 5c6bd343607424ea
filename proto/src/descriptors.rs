//! The contracts as data, for reflection and for the gateway.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage, FileDescriptor, MethodDescriptor};

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let ours = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.pb"));
    DescriptorPool::decode(ours.as_slice()).expect("build.rs wrote a valid set")
});

/// Every contract, with its comments and imports.
pub fn pool() -> &'static DescriptorPool {
    &POOL
}

/// The method that a gRPC path such as `/package.Service/Method` names.
pub fn method_at(path: &str) -> Option<MethodDescriptor> {
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    pool().get_service_by_name(service)?.methods().find(|candidate| candidate.name() == method)
}

/// A method's `google.api.http` option. The gateway exposes a method only if it has one.
pub fn http_rule(method: &MethodDescriptor) -> Option<DynamicMessage> {
    let http = pool().get_extension_by_name("google.api.http")?;
    let options = method.options();
    options.has_extension(&http).then(|| options.get_extension(&http).as_message().cloned())?
}

/// One text field of an HTTP rule, such as `body` or `get`. Empty if it is unset.
pub fn rule_part(rule: &DynamicMessage, name: &str) -> String {
    rule.get_field_by_name(name)
        .and_then(|value| value.as_str().map(str::to_owned))
        .unwrap_or_default()
}

/// The comment above the element of `file` that is at `path`.
pub fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let places = &file.file_descriptor_proto().source_code_info;
    let place = places.iter().flat_map(|info| &info.location).find(|place| place.path == path);
    let text = place.map(|place| place.leading_comments()).unwrap_or_default();
    text.replace("\n ", "\n").trim().to_owned()
}
