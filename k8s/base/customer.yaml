apiVersion: v1
kind: ServiceAccount
metadata:
  name: customer
---
apiVersion: v1
kind: Service
metadata:
  name: customer
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: customer
  ports:
  - { name: mesh, port: 15006 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: customer
  labels:
    app.kubernetes.io/component: service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: customer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: customer
    spec:
      serviceAccountName: customer
      containers:
      - name: service
        resources:
          requests: { cpu: 25m, memory: 32Mi }
          limits: { cpu: "1", memory: 256Mi }
      volumes:
      - name: identity
        secret: { secretName: customer-identity }
      - name: certificate
        secret: { secretName: customer-identity, items: [{ key: tls.crt, path: tls.crt }] }
