# For `kind create cluster`.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: loyalty-mesh
nodes:
- role: control-plane
  extraPortMappings:
  - { listenAddress: 127.0.0.1, hostPort: 8080, containerPort: 30080 }
  - { listenAddress: 127.0.0.1, hostPort: 8233, containerPort: 30233 }
