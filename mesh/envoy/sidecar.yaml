{% from "common.yaml" import connection_limit, error_headers, listener, lua, mutual_tls, probe_listener, retries, router, tracing, upstream_failed %}
{% from "clusters.yaml" import collector_cluster, grpc_cluster, mesh_cluster %}
{% macro unavailable(when, message, more="") -%}
- filter: {{ when }}
  body: { inline_string: "{{ message }}" }
  headers_to_add: [{{ error_headers(14, "SERVICE_UNAVAILABLE", message) | indent(4) }}{{ more }}]
{%- endmacro %}
{% set to_service = "{ cluster: service, timeout: 0s }" %}
# The sidecar of {{ service.name }}: every call to or from the service passes through it.
node: { id: {{ instance | quoted }}, cluster: {{ service.name }} }
{{ connection_limit() }}

static_resources:
  listeners:
{{ listener("inbound", listen, "require_client_certificate: true\n" ~ mutual_tls(callers)) }}
          codec_type: HTTP2
          {{ tracing(service.name ~ "-sidecar") | indent(10) }}
          http_filters:
          - name: envoy.filters.http.rbac
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
              rules:
                policies:
                  {% for caller in callers %}
                  {{ caller.name }}:
                    permissions:
                    {% for path in caller.paths %}
                    - header: { name: ":path", string_match: { exact: {{ path }} } }
                    {% endfor %}
                    principals:
                    - and_ids:
                        ids:
                        - authenticated: { principal_name: { exact: "{{ trust_domain }}{{ caller.name }}" } }
                        {% for header in caller_headers if caller.name != "gateway" %}
                        # Only the gateway may say who a client is.
                        - not_id: { header: { name: {{ header }}, present_match: true } }
                        {% endfor %}
                  {% endfor %}
          {% if faults %}
              # Decides nothing, and counts the calls as they come: also those that are never answered.
              shadow_rules_stat_prefix: "{{ service.contract }}."
              shadow_rules:
                policies:
                  calls:
                    permissions: [{ header: { name: ":path", string_match: { prefix: /{{ service.contract }}/ } } }]
                    principals: [{ any: true }]
          # Counts the errors. It is before the faults, and so sees theirs.
          - name: envoy.filters.http.grpc_stats
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.grpc_stats.v3.FilterConfig
              stats_for_all_methods: true
          # Both are off, and cost nothing, unless a route turns them on.
          - name: fault
            disabled: true
            typed_config: { "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault }
          - name: lost_reply
            disabled: true
            typed_config: {{ lua("lost_reply.lua") }}
          {% endif %}
          - {{ router() }}
          route_config:
            virtual_hosts:
            - name: {{ service.name }}
              domains: ["*"]
              # A service that is stopping refuses what it has not begun.
              retry_policy: { retry_on: "refused-stream,reset-before-request" }
              routes:
              {% if faults %}
              {% filter indent(14, true) %}{% include "faults.yaml" %}{% endfilter +%}
              {% endif %}
              - match: { prefix: / }
                route: {{ to_service }}
          local_reply_config:
            mappers:
            # An injected error says what its route says, and not "fault filter abort".
            - filter: { response_flag_filter: { flags: [FI] } }
              body_format_override: { text_format_source: { inline_string: "%RESP(grpc-message)%" } }
            # The caller's Envoy may safely try another replica.
            {{ unavailable("{ response_flag_filter: { flags: [UF] } }", service.name ~ " is down", ', { header: { key: x-not-delivered, value: "1" } }') | indent(12) }}
            {{ unavailable(upstream_failed(), service.name ~ " went down, and the call may or may not have taken effect") | indent(12) }}

{% if callees %}
{{ listener("outbound", outbound) }}
          # No browser speaks HTTP/2 without TLS, so no web page can reach this port.
          codec_type: HTTP2
          {{ tracing(service.name ~ "-sidecar") | indent(10) }}
          http_filters:
          - {{ router() }}
          route_config:
            virtual_hosts:
            {% for callee in callees %}
            - name: {{ callee.name }}
              domains: [{{ callee.name }}]
              retry_policy: {{ retries() | indent(16) }}
              routes:
              - match: { prefix: / }
                route: { cluster: {{ callee.name }}, timeout: 0s }
                decorator: { operation: egress {{ callee.name }}, propagate: false }
            {% endfor %}
          local_reply_config:
            mappers:
            {{ unavailable(upstream_failed(), "the sidecar of the called service cannot be reached") | indent(12) }}
{% endif %}

{{ probe_listener(to_service) }}

  clusters:
{{ grpc_cluster("service", [address]) }}
{% for callee in callees + ([faults.source] if faults else []) %}
{{ mesh_cluster(callee.name, [callee]) }}
{% endfor %}
{{ collector_cluster() }}

{% if faults %}
# Each second, tells the chaos service how many calls came and how many failed.
stats_flush_interval: 1s
stats_config:
  stats_matcher:
    inclusion_list:
      patterns:
      - safe_regex: { regex: '.*\.{{ service.contract }}\.+(shadow_allowed|\w+\.failure)' }
stats_sinks:
- name: envoy.stat_sinks.metrics_service
  typed_config:
    "@type": type.googleapis.com/envoy.config.metrics.v3.MetricsServiceConfig
    grpc_service: { envoy_grpc: { cluster_name: chaos } }
    report_counters_as_deltas: true
{% endif %}

layered_runtime:
  layers:
  - name: static
    static_layer:
      # Envoy takes many early resets for an attack, and would close a connection that other calls share.
      overload.premature_reset_min_stream_lifetime_seconds: 0
{% if faults %}
  - name: chaos
    rtds_layer:
      name: {{ service.name }}
      rtds_config:
        # Start without faults if the chaos service is away.
        initial_fetch_timeout: 2s
        api_config_source:
          api_type: GRPC
          grpc_services:
          - envoy_grpc:
              cluster_name: chaos
              retry_policy: { retry_back_off: { base_interval: 0.1s, max_interval: 0.5s } }
{% endif %}
