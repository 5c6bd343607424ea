# One Redis and Temporal's development server, each on a volume. For trying the mesh out.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- redis.yaml
- temporal.yaml
configMapGenerator:
- name: environment
  behavior: merge
  literals: ["LOYALTY_TEMPORAL__ADDRESS=temporal:7233"]
