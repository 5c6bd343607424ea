# A kustomization of its own, so that mesh-pod patches this Deployment and no other.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- chaos.yaml
components:
- ../../mesh-pod
