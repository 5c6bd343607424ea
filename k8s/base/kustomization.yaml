# The gateway and the services. An overlay adds the namespace's name, the image's tag and site.toml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- gateway.yaml
- access.yaml
- customer.yaml
- email.yaml
- loyalty.yaml
- redemption.yaml
- scenario.yaml
components:
- ../components/mesh-pod
configMapGenerator:
- name: settings
  files: [base.toml]
  literals: [site.toml=]
- name: environment
