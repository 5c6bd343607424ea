apiVersion: v1
kind: ServiceAccount
metadata:
  name: loyalty
---
apiVersion: v1
kind: Service
metadata:
  name: loyalty
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: loyalty
  ports:
  - { name: mesh, port: 15006 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: loyalty
  labels:
    app.kubernetes.io/component: service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: loyalty
  template:
    metadata:
      labels:
        app.kubernetes.io/name: loyalty
    spec:
      serviceAccountName: loyalty
      containers:
      - name: service
        resources:
          requests: { cpu: 100m, memory: 256Mi }
          limits: { cpu: "2", memory: 1Gi }
      volumes:
      - name: identity
        secret: { secretName: loyalty-identity }
      - name: certificate
        secret: { secretName: loyalty-identity, items: [{ key: tls.crt, path: tls.crt }] }
