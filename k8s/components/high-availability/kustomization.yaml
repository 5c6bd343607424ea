# Several replicas of everything, on different nodes, of which a drain takes one at a time.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- disruption-budgets.yaml
patches:
- path: spread.yaml
  target: { kind: Deployment }
# The autoscaling component sets loyalty's.
replicas:
- { name: gateway, count: 3 }
- { name: access, count: 3 }
- { name: customer, count: 2 }
- { name: email, count: 2 }
- { name: redemption, count: 2 }
- { name: scenario, count: 2 }
