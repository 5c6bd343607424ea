# The mesh on your own Temporal and Redis. Set the image here, and the rest in site.toml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: loyalty-mesh
resources:
- ../../base
components:
- ../../components/gateway-tls
- ../../components/high-availability
- ../../components/autoscaling
- ../../components/network-policies
- ../../components/certificate-renewal
- ../../components/temporal-credentials
patches:
- path: load-balancer.yaml
images:
- name: loyalty-mesh
  newName: registry.example.com/loyalty-mesh
  newTag: 0.1.0
configMapGenerator:
- name: settings
  behavior: merge
  files: [site.toml]
