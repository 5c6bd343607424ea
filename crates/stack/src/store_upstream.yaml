resources:
- "@type": type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment
  cluster_name: store
  endpoints:
  - lb_endpoints:
    - endpoint:
        address:
          socket_address:
            address: {host}
            port_value: {port}
