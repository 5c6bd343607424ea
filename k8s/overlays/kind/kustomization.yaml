# The whole mesh on one node, with its stores and with chaos. `make kind` deploys it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: loyalty-mesh
resources:
- ../../base
- node-ports.yaml
components:
- ../../components/stores
- ../../components/chaos
- ../../components/certificate-renewal
configMapGenerator:
- name: environment
  behavior: merge
  # Where cluster.yaml publishes them.
  literals:
  - LOYALTY_DASHBOARD__TEMPORAL_UI=http://localhost:8233
  - LOYALTY_GATEWAY__PUBLIC_URL=http://localhost:8080
images:
- name: loyalty-mesh
  newTag: kind
