# What the pods of the mesh have in common. A service's own manifest has only what differs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
# A patch puts its init containers first, so the one that runs first comes last here.
- path: service.yaml
  target: { kind: Deployment, labelSelector: app.kubernetes.io/component=service }
- path: pod.yaml
  target: { kind: Deployment }
images:
- name: envoyproxy/envoy
  newTag: distroless-v1.40.2
