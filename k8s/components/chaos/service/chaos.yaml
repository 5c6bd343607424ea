apiVersion: v1
kind: ServiceAccount
metadata:
  name: chaos
---
apiVersion: v1
kind: Service
metadata:
  name: chaos
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: chaos
  ports:
  - { name: mesh, port: 15006 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chaos
  labels:
    app.kubernetes.io/component: service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: chaos
  template:
    metadata:
      labels:
        app.kubernetes.io/name: chaos
    spec:
      serviceAccountName: chaos
      containers:
      - name: service
        resources:
          requests: { cpu: 10m, memory: 32Mi }
          limits: { cpu: "1", memory: 128Mi }
      volumes:
      - name: identity
        secret: { secretName: chaos-identity }
      - name: certificate
        secret: { secretName: chaos-identity, items: [{ key: tls.crt, path: tls.crt }] }
