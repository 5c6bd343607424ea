# Renews the secrets NAME-identity each week, with the authority in the secret mesh-authority.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- renewal.yaml
configMapGenerator:
- name: certificate-renewal
  files: [update-secrets.sh]
images:
- name: curlimages/curl
  newTag: 8.23.0
