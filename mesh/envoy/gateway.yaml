{% from "common.yaml" import connection_limit, filter_config, listener, lua, probe_listener, retries, router, secret, tracing %}
{% from "clusters.yaml" import cluster, collector_cluster, mesh_cluster %}
{% set public_tls %}
common_tls_context:
  alpn_protocols: [h2, http/1.1]
  tls_certificate_sds_secret_configs: [{{ secret("public") }}]
{% endset %}
{% set by_health_target = "{ cluster_header: x-health-target, timeout: 0s, retry_policy: " ~ retries() | indent(18) ~ " }" %}
{# Not a FilterConfig: Envoy reads that before transcoding, when every REST call is on the last route. #}
{% set unguarded = '{ "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute, disabled: true }' %}
# The way in: gRPC, gRPC-Web, REST and the dashboard on one port.
node: { id: {{ instance | quoted }}, cluster: gateway }
{{ connection_limit() }}

static_resources:
  listeners:
{{ listener("gateway", listen, public_tls if has_tls else none) }}
          use_remote_address: true
          {% if services[0].addresses[0].is_name %}
          # Envoy exits at once on SIGTERM. This moves clients off a replica while its preStop hook waits.
          common_http_protocol_options: { max_connection_duration: 30s }
          {% endif %}
          {{ tracing("gateway", sample_percent) | indent(10) }}
          http_filters:
          - name: same_origin
            typed_config: {{ lua("same_origin.lua") }}
          - name: unsubscribe
            disabled: true
            typed_config: {{ lua("unsubscribe.lua") }}
          - name: json_fields
            typed_config: {{ lua("json_fields.lua") }}
          - name: envoy.filters.http.grpc_web
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.grpc_web.v3.GrpcWeb
          - name: health_target
            disabled: true
            typed_config: {{ lua("health_target.lua") }}
          - name: envoy.filters.http.grpc_json_transcoder
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.grpc_json_transcoder.v3.GrpcJsonTranscoder
              proto_descriptor: descriptors.pb
              services: [{{ services | map(attribute="contract") | join(", ") }}]
              convert_grpc_status: true
              url_unescape_spec: ALL_CHARACTERS
              print_options: { always_print_primitive_fields: true, stream_newline_delimited: true }
              request_validation_options:
                reject_unknown_query_parameters: true
                # Otherwise an id in the body would override the one in the path.
                reject_binding_body_field_collisions: true
          {% if asks_credentials %}
          {% filter indent(10, true) %}{% include "gateway_access.yaml" %}{% endfilter +%}
          {% endif %}
          - {{ router() }}

          # REST has become gRPC by the time it is routed.
          route_config:
            # Dropped from whatever a client sends.
            internal_only_headers: [{{ caller_headers | join(", ") }}]
            response_headers_to_remove: [x-not-delivered]
            max_direct_response_body_size_bytes: 4194304
            virtual_hosts:
            - name: gateway
              domains: ["*"]
              retry_policy: {{ retries() | indent(16) }}
              routes:
              {% for service in services %}
              {% for path in service.public_paths %}
              - match: { path: {{ path }} }
                route: { cluster: {{ service.name }}, timeout: 0s }
                decorator: { operation: {{ path[1:] }}, propagate: false }
                {% if path is endingwith("/Unsubscribe") %}
                typed_per_filter_config:
                  authorize: {{ unguarded }}
                {% endif %}
              {% endfor %}
              {% endfor %}
              # The token in the link is its credential, and any mail client may call from anywhere.
              - match: { prefix: /unsubscribe/ }
                direct_response: { status: 404 }
                typed_per_filter_config:
                  same_origin: {{ filter_config("disabled: true") }}
                  unsubscribe: {{ filter_config("config: {}") }}
                  authorize: {{ unguarded }}
              # Load balancers have no credentials, and would fill the traces.
              - match: { prefix: /grpc.health.v1.Health/ }
                route: {{ by_health_target }}
                request_headers_to_remove: [authorization]
                tracing: { random_sampling: { numerator: 0 } }
                typed_per_filter_config:
                  health_target: {{ filter_config("config: {}") }}
                  authorize: {{ unguarded }}
              # Any service can describe all of them, so grpcurl works while some are down.
              - match: { prefix: /grpc.reflection. }
                route: { cluster: any, timeout: 0s, retry_policy: {{ retries(",unavailable") | indent(18) }} }
                tracing: { random_sampling: { numerator: 0 } }
              {% filter indent(14, true) %}{% include "gateway_site.yaml" %}{% endfilter +%}
              - match: { prefix: / }
                direct_response: { status: 404 }
                typed_per_filter_config:
                  authorize: {{ unguarded }}

          {% filter indent(10, true) %}{% include "gateway_errors.yaml" %}{% endfilter +%}

{{ probe_listener(by_health_target, "{ name: health_target, typed_config: " ~ lua("health_target.lua") ~ " }") }}

  clusters:
{% for service in services %}
{{ mesh_cluster(service.name, [service]) }}
{% endfor %}
{{ mesh_cluster("any", services) }}
{{ collector_cluster() }}
{% if site.dev_server %}
{{ cluster("dev_server", [site.dev_server]) }}
{% endif %}
{% if jwt %}
{% set provider_tls %}
{% if jwt.ca_file %}
sni: {{ jwt.address.host | quoted }}
common_tls_context:
  validation_context:
    trusted_ca: { filename: {{ jwt.ca_file | quoted }} }
    match_typed_subject_alt_names:
    - { san_type: {{ "DNS" if jwt.address.is_name else "IP_ADDRESS" }}, matcher: { exact: {{ jwt.address.host | quoted }} } }
{% endif %}
{% endset %}
{{ cluster("identity_provider", [jwt.address], provider_tls) }}
{% endif %}
