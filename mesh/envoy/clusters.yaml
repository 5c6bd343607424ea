{# Upstreams. #}
{% from "common.yaml" import mutual_tls, socket %}

{% macro cluster(name, addresses, tls=none) %}
  - name: {{ name }}
    connect_timeout: 1s
    {% if addresses[0].is_name %}
    cluster_type:
      name: envoy.cluster.dns
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.clusters.dns.v3.DnsCluster
        dns_lookup_family: V4_PREFERRED
        dns_refresh_rate: 1s
    {% endif %}
    load_assignment:
      cluster_name: {{ name }}
      endpoints:
      - lb_endpoints:
        {% for address in addresses %}
        - endpoint: { address: {{ socket(address) }} }
        {% endfor %}
    {% if tls %}
    transport_socket:
      name: envoy.transport_sockets.tls
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        {{ tls | indent(8) }}
    {% endif %}
{% endmacro %}

{# Balanced call by call. #}
{% macro grpc_cluster(name, addresses, tls=none) %}
{{ cluster(name, addresses, tls) }}
    # Above any service's own limit, so that the service is the one to shed load.
    circuit_breakers:
      thresholds:
      - { max_requests: 65536, max_pending_requests: 65536, max_retries: 65536 }
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: { http2_protocol_options: {} }
{% endmacro %}

{# The sidecars of these services. #}
{% macro mesh_cluster(name, services) %}
{% set all = namespace(addresses=[]) %}
{% for service in services %}{% set all.addresses = all.addresses + service.addresses %}{% endfor %}
{{ grpc_cluster(name, all.addresses, mutual_tls(services)) }}
    {% if all.addresses[0].is_name %}
    # DNS is cached, so it names a replica for some time after that has begun to stop.
    health_checks:
    - grpc_health_check: { service_name: redis }
      timeout: 2s
      interval: 1s
      no_traffic_interval: 1s
      healthy_threshold: 1
      unhealthy_threshold: 1
    # Otherwise a replica that DNS has dropped would be called until its service stops.
    ignore_health_on_host_removal: true
    # Guess among the unhealthy ones only if there is hardly any other.
    common_lb_config: { healthy_panic_threshold: { value: 1 } }
    {% endif %}
{% endmacro %}

{% macro collector_cluster() %}
{% if collector %}
{{ grpc_cluster("collector", [collector]) }}
{% endif %}
{% endmacro %}
