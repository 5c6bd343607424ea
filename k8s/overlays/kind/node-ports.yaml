# cluster.yaml publishes these on the host's loopback.
apiVersion: v1
kind: Service
metadata:
  name: gateway-node-port
spec:
  type: NodePort
  selector:
    app.kubernetes.io/name: gateway
  ports:
  - { name: public, port: 8080, nodePort: 30080 }
---
apiVersion: v1
kind: Service
metadata:
  name: temporal-ui-node-port
spec:
  type: NodePort
  selector:
    app.kubernetes.io/name: temporal
  ports:
  - { name: ui, port: 8233, nodePort: 30233 }
