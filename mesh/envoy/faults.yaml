{% from "common.yaml" import error_headers, filter_config %}
{# Takes the share of calls that the chaos service has set for a state: none, by default. #}
{% macro route(state, filters, code=none, what=none, path=none) %}
- match:
    {{ "path: " ~ path if path else "prefix: /" ~ service.contract ~ "/" }}
    runtime_fraction: { runtime_key: chaos.{{ state }}, default_value: { numerator: 0 } }
  route: {{ to_service }}
  typed_per_filter_config: {{ filters }}
  {% if code %}
  response_headers_to_add: [{{ error_headers(code, "FAULT_INJECTED", "chaos: " ~ service.name ~ " " ~ what) | indent(4) }}]
  {% endif %}
{% endmacro %}
{% macro fault(settings) -%}
{ fault: { "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault, {{ settings }} } }
{%- endmacro %}
{% macro abort(code) -%}
abort: { grpc_status: {{ code }}, percentage: { numerator: 100 } }
{%- endmacro %}
{% macro delay(seconds) -%}
delay: { fixed_delay: {{ "%.3f" | format([seconds, 0.001] | max) }}s, percentage: { numerator: 100 } }
{%- endmacro %}
# Faults match the service's own methods only: not health, reflection or Kill.
# One roll of the dice picks the route, so `error` delays the very calls that it refuses.
{{ route("off", fault(abort(14)), 14, "is off") }}
{{ route("slow", fault(delay(faults.slow_seconds))) }}
{{ route("error", fault(delay(faults.error_seconds) ~ ", " ~ abort(9)), 9, "refused the call") }}
{% for path in service.streaming_paths %}
# A stream has no end to wait for, and only reads.
{{ route("lost_reply", fault(abort(14)), 14, "lost its reply", path) }}
{% endfor %}
{{ route("lost_reply", "{ lost_reply: " ~ filter_config("config: {}") ~ " }", 14, "lost its reply") }}
