//! Spans, and the W3C `traceparent` that links them across processes and through storage. Work
//! that comes without one gets no span, and costs nothing here.

use std::collections::HashMap;

use opentelemetry::{propagation::TextMapPropagator, trace::TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::{Request, Status, service::interceptor::InterceptedService, transport};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub const HEADER: &str = "traceparent";
pub(super) const TARGET: &str = module_path!();

/// A channel whose calls are children of the span that they are made in.
pub type Channel =
    InterceptedService<transport::Channel, fn(Request<()>) -> Result<Request<()>, Status>>;

/// A span under `parent`, if that is a valid `traceparent`. Log lines inside it carry the trace id.
pub fn span(name: &str, parent: Option<&str>) -> Span {
    span_of_kind(name, "internal", parent)
}

/// Like [`span`], with an OpenTelemetry kind such as `server`.
pub fn span_of_kind(name: &str, kind: &str, parent: Option<&str>) -> Span {
    let Some(parent) = parent else { return Span::none() };
    let context = TraceContextPropagator::new()
        .extract(&HashMap::from([(HEADER.to_owned(), parent.to_owned())]));
    let parent = context.span().span_context().clone();
    if !parent.is_valid() {
        return Span::none();
    }
    let span = tracing::info_span!(parent: None, "trace", otel.name = name, otel.kind = kind, trace_id = %parent.trace_id());
    // This fails only if no spans are exported.
    let _ = span.set_parent(context);
    span
}

/// The `traceparent` of a span's children, if it is exported.
pub fn context_of(span: &Span) -> Option<String> {
    traceparent(span).filter(|_| span.context().span().span_context().is_sampled())
}

pub fn propagating(channel: transport::Channel) -> Channel {
    InterceptedService::new(channel, |mut request| {
        if let Some(parent) = traceparent(&Span::current()).and_then(|parent| parent.parse().ok()) {
            request.metadata_mut().insert(HEADER, parent);
        }
        Ok(request)
    })
}

fn traceparent(span: &Span) -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
    headers.remove(HEADER)
}
