resources:
- "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret
  name: {{ name }}
  {% if authority is defined %}
  validation_context:
    trusted_ca: { filename: {{ authority | quoted }} }
  {% else %}
  tls_certificate:
    certificate_chain: { filename: {{ certificate | quoted }} }
    private_key: { filename: {{ key | quoted }} }
  {% endif %}
    watched_directory: { path: {{ watched | quoted }} }
