# Scales loyalty, whose pods are the Temporal workers, on the work that waits for them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- loyalty.yaml
