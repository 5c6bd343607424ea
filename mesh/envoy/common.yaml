{# What the gateway and the sidecars share. #}

{% macro socket(address) -%}
{ socket_address: { address: {{ address.host | quoted }}, port_value: {{ address.port }} } }
{%- endmacro %}

{# Continue with the connection manager's other fields, indented by ten. #}
{% macro listener(name, address, tls=none) %}
  - name: {{ name }}
    address: {{ socket(address) }}
    enable_reuse_port: false
    # The largest REST body. A gRPC message has the same limit in the services.
    per_connection_buffer_limit_bytes: 4194304
    filter_chains:
    - transport_socket_connect_timeout: 10s
      {% if tls %}
      transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
          {{ tls | indent(10) }}
      {% endif %}
      filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: {{ name }}
          request_headers_timeout: 10s
          # Deadlines are the services' to keep, and a watch may be quiet for days.
          stream_idle_timeout: 0s
{% endmacro %}

{# Takes the secret from its file, again whenever that or the certificate is replaced. #}
{% macro secret(name) -%}
{ name: {{ name }}, sds_config: { path_config_source: { path: {{ (directory ~ "/" ~ name ~ ".yaml") | quoted }} } } }
{%- endmacro %}

{# Shows this Envoy's identity, and takes only a peer with one of these. #}
{% macro mutual_tls(peers) -%}
common_tls_context:
  alpn_protocols: [h2]
  tls_params: { tls_minimum_protocol_version: TLSv1_3, tls_maximum_protocol_version: TLSv1_3 }
  tls_certificate_sds_secret_configs: [{{ secret("identity") }}]
  combined_validation_context:
    validation_context_sds_secret_config: {{ secret("authority") }}
    default_validation_context:
      match_typed_subject_alt_names:
      {% for peer in peers %}
      - { san_type: URI, matcher: { exact: "{{ trust_domain }}{{ peer.name }}" } }
      {% endfor %}
{%- endmacro %}

{# Tries another replica, if the call cannot have reached the service. #}
{% macro retries(also="") -%}
{ retry_on: "connect-failure,refused-stream,reset-before-request,retriable-headers{{ also }}",
  retriable_headers: [{ name: x-not-delivered }], num_retries: 5, host_selection_retry_max_attempts: 5,
  retry_back_off: { base_interval: 0.005s },
  retry_host_predicate: [{ name: envoy.retry_host_predicates.previous_hosts, typed_config: {
    "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate } }] }
{%- endmacro %}

{# With a percentage it samples calls itself. Without one it follows the caller, and begins no trace. #}
{% macro tracing(name, percent=none) -%}
{% if collector -%}
tracing:
  random_sampling: { value: {{ 100 if percent is none else percent }} }
  # A REST query may hold an email address.
  max_path_tag_length: 1
  provider:
    name: envoy.tracers.opentelemetry
    typed_config:
      "@type": type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig
      service_name: {{ name }}
      grpc_service: { envoy_grpc: { cluster_name: collector }, timeout: 5s }
      {% if percent is none %}
      sampler:
        name: envoy.tracers.opentelemetry.samplers.parent_based
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.tracers.opentelemetry.samplers.v3.ParentBasedSamplerConfig
          wrapped_sampler:
            name: envoy.tracers.opentelemetry.samplers.trace_id_ratio_based
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.tracers.opentelemetry.samplers.v3.TraceIdRatioBasedSamplerConfig
              sampling_percentage: { numerator: 0 }
      {% endif %}
{% endif %}
{%- endmacro %}

{# The headers that make an error of Envoy's look like a service's. #}
{% macro error_headers(code, reason, message) -%}
{ header: { key: grpc-message, value: "{{ message }}" }, append_action: OVERWRITE_IF_EXISTS_OR_ADD },
{ header: { key: grpc-status-details-bin, value: "{{ status_details(code, reason, message) }}" }, append_action: OVERWRITE_IF_EXISTS_OR_ADD }
{%- endmacro %}

{# Envoy could not connect, or the connection broke. #}
{% macro upstream_failed() -%}
{ response_flag_filter: { flags: [UF, UH, UC, UR, UO] } }
{%- endmacro %}

{% macro lua(file) -%}
{ "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, default_source_code: { filename: {{ file }} } }
{%- endmacro %}

{% macro filter_config(settings) -%}
{ "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, {{ settings }} }
{%- endmacro %}

{% macro router() -%}
{ name: envoy.filters.http.router, typed_config: { "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router } }
{%- endmacro %}

{# For a kubelet, which has no certificate: health checks, and nothing else. There is no admin port. #}
{% macro probe_listener(route, filter=none) %}
{% if probes %}
{{ listener("probes", probes) }}
          http_filters: [{{ filter ~ ", " if filter else "" }}{{ router() }}]
          route_config:
            virtual_hosts:
            - name: probes
              domains: ["*"]
              routes:
              - match: { path: /ready }
                direct_response: { status: 200 }
              - match: { path: /grpc.health.v1.Health/Check }
                route: {{ route }}
{% endif %}
{% endmacro %}

{% macro connection_limit() -%}
overload_manager:
  resource_monitors:
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 20000
{%- endmacro %}
