# Gives the services that call Temporal its API key and its TLS files. Both secrets are optional.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- path: credentials.yaml
  target: { kind: Deployment, name: loyalty|scenario }
