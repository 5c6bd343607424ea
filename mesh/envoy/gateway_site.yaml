{# The dashboard's routes. They hold no member's data, and Sign-in must load, so they ask for no credentials. #}
{% set types = {
  "css": "text/css", "html": "text/html; charset=utf-8", "js": "text/javascript", "json": "application/json",
  "svg": "image/svg+xml", "txt": "text/plain; charset=utf-8", "woff2": "font/woff2" } %}
{# The component library writes its theme into a style element. Vite's dev server has an inline script and a worker. #}
{% set policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
  ~ "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
  ~ ("; script-src 'self' 'unsafe-inline' blob:" if site.dev_server else "") %}
{# Any other path is a page, whose address the dashboard reads for itself. #}
{% set pages = 'prefix: "/"' %}
{% macro header(name, value) -%}
{ header: { key: {{ name }}, value: {{ value | quoted }} }, append_action: OVERWRITE_IF_EXISTS_OR_ADD }
{%- endmacro %}
{% macro route(path) %}
- match:
    {{ path }}
    headers:
    - { name: ":method", string_match: { safe_regex: { regex: GET|HEAD } } }
    {% if path == pages %}
    - { name: ":path", string_match: { safe_regex: { regex: "/(api|assets)/.*" } }, invert_match: true }
    {% endif %}
  metadata: { filter_metadata: { same_origin: { may_be_linked_to: true } } }
  tracing: { random_sampling: { numerator: 0 } }
  typed_per_filter_config:
    authorize: {{ unguarded }}
  response_headers_to_add:
  - {{ header("content-security-policy", policy) }}
  - {{ header("cross-origin-opener-policy", "same-origin") }}
  - {{ header("referrer-policy", "no-referrer") }}
  - {{ header("x-content-type-options", "nosniff") }}
{% endmacro %}
{% macro file(stored, path=none) %}
{% set name = stored[:-3] if stored is endingwith(".gz") else stored %}
{{ route(path or "path: " ~ ("/" ~ name) | quoted) }}
  - {{ header("content-type", types[name | split(".") | last]) }}
  {# An asset's name has a hash of its content. #}
  - {{ header("cache-control", "public, max-age=31536000, immutable" if name is startingwith("assets/") else "no-cache") }}
  {% if name != stored %}
  - {{ header("content-encoding", "gzip") }}
  {% endif %}
  direct_response: { status: 200, body: { filename: {{ ("site/" ~ stored) | quoted }} } }
{% endmacro %}
{% for name in site.documents %}
{{ file(name) }}
{% endfor %}
{% if site.dev_server %}
{{ route(pages) }}
  route: { cluster: dev_server, timeout: 0s, upgrade_configs: [{ upgrade_type: websocket }] }
{% else %}
{% for name in site.files if name != "index.html" %}
{{ file(name) }}
{% endfor %}
{{ file("index.html", pages) }}
{% endif %}
