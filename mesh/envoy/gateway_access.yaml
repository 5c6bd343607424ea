{# The filters that ask for credentials. They come after the transcoder, and so see only gRPC paths. #}
{% if jwt %}
# Verifies a token, and refuses nothing: the access service reads the verdict.
- name: envoy.filters.http.jwt_authn
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
    providers:
      provider:
        issuer: {{ jwt.issuer | quoted }}
        audiences: [{{ jwt.audience | quoted }}]
        require_expiration: true
        from_headers: [{ name: authorization, value_prefix: "Bearer " }, { name: authorization, value_prefix: "bearer " }]
        forward: true
        payload_in_metadata: claims
        failed_status_in_metadata: failure
        jwt_cache_config: {}
        remote_jwks:
          http_uri: { uri: {{ jwt.url | quoted }}, cluster: identity_provider, timeout: 5s }
          cache_duration: 300s
          async_fetch: {}
    rules:
    - match: { prefix: / }
      requires: { requires_any: { requirements: [{ provider_name: provider }, { allow_missing_or_failed: {} }] } }
{% endif %}
- name: authorize
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
    grpc_service:
      envoy_grpc: { cluster_name: access }
      timeout: 5s
      retry_policy:
        retry_on: unavailable,reset,connect-failure
        num_retries: 3
        # Envoy also takes each try's timeout from the longest interval.
        retry_back_off: { base_interval: 0.005s, max_interval: 5s }
    allowed_headers: { patterns: [{ exact: authorization }] }
    metadata_context_namespaces: [envoy.filters.http.jwt_authn]
    status_on_error: { code: ServiceUnavailable }
