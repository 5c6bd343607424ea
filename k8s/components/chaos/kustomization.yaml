# The chaos service, and the setting that lets it break the others.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- service
configMapGenerator:
- name: environment
  behavior: merge
  literals: [LOYALTY_CHAOS__ENABLED=true]
