# A TCP proxy in front of one store. Its upstream is read from a file, so that it can change.
node:
  id: store-proxy
  cluster: store-proxy
static_resources:
  listeners:
  - address:
      socket_address:
        address: {host}
        port_value: {port}
    filter_chains:
    - filters:
      - name: envoy.filters.network.tcp_proxy
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
          stat_prefix: store
          cluster: store
  clusters:
  - name: store
    type: EDS
    connect_timeout: 1s
    eds_cluster_config:
      eds_config:
        path_config_source:
          path: ./{upstream_file}
