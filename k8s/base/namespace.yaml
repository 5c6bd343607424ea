apiVersion: v1
kind: Namespace
metadata:
  name: loyalty-mesh
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # `enforce` looks at pods alone. This objects to a Deployment as it is applied.
    pod-security.kubernetes.io/warn: restricted
