{% from "common.yaml" import error_headers, upstream_failed %}
{% macro http_status(code) -%}
{ status_code_filter: { comparison: { op: EQ, value: { default_value: {{ code }} } } } }
{%- endmacro %}
{# Without a message, Envoy's own or the access service's stands. #}
{% macro error(when, code, reason, message=none) %}
  - filter: { and_filter: { filters: [{{ when }}, { header_filter: { header: { name: x-json-fields, present_match: true } } }] } }
    body_format_override:
      json_format:
        code: {{ code }}
        message: "{{ message or "%LOCAL_REPLY_BODY%" }}"
        details: [{ "@type": type.googleapis.com/google.rpc.ErrorInfo, reason: {{ reason }}, domain: {{ error_domain }} }]
  # Some gRPC-Web clients read an error's details only under HTTP 200.
  - filter: { and_filter: { filters: [{{ when }}, { header_filter: { header: { name: x-grpc-web, present_match: true } } }] } }
    status_code: 200
    body: { inline_string: "" }
    headers_to_add: [{ header: { key: grpc-status, value: "{{ code }}" } }{{ (", " ~ error_headers(code, reason, message)) | indent(6) if message else "" }}]
  {% if message %}
  - filter: {{ when }}
    body: { inline_string: "{{ message }}" }
    headers_to_add: [{{ error_headers(code, reason, message) | indent(6) }}]
  {% endif %}
{% endmacro %}
# The gateway's own errors, in the same shape as the services': for REST, gRPC-Web and gRPC in turn.
local_reply_config:
  mappers:
{{ error(http_status(400), 3, "MALFORMED_REQUEST") }}
{{ error(http_status(401), 16, "CREDENTIALS_REQUIRED") }}
{{ error(http_status(403), 7, "ROLE_REQUIRED") }}
{{ error(http_status(404), 12, "NO_SUCH_METHOD", "there is no such public method") }}
{{ error(http_status(413), 8, "REQUEST_TOO_LARGE", "a body can have 4 MiB at most") }}
{{ error(upstream_failed(), 14, "SERVICE_UNAVAILABLE", "the service cannot be reached, and the call may or may not have taken effect") }}
{{ error(http_status(503), 14, "SERVICE_UNAVAILABLE", "the credentials cannot be checked now") }}
