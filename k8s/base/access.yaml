apiVersion: v1
kind: ServiceAccount
metadata:
  name: access
---
apiVersion: v1
kind: Service
metadata:
  name: access
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: access
  ports:
  - { name: mesh, port: 15006 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: access
  labels:
    app.kubernetes.io/component: service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: access
  template:
    metadata:
      labels:
        app.kubernetes.io/name: access
    spec:
      serviceAccountName: access
      containers:
      - name: service
        resources:
          requests: { cpu: 25m, memory: 32Mi }
          limits: { cpu: "1", memory: 256Mi }
      volumes:
      - name: identity
        secret: { secretName: access-identity }
      - name: certificate
        secret: { secretName: access-identity, items: [{ key: tls.crt, path: tls.crt }] }
