# The gateway speaks TLS, with the certificate in the secret gateway-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- path: gateway.yaml
configMapGenerator:
- name: environment
  behavior: merge
  literals:
  - LOYALTY_GATEWAY__TLS__CERTIFICATE=/etc/loyalty/tls/tls.crt
  - LOYALTY_GATEWAY__TLS__KEY=/etc/loyalty/tls/tls.key
