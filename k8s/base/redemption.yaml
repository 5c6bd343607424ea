apiVersion: v1
kind: ServiceAccount
metadata:
  name: redemption
---
apiVersion: v1
kind: Service
metadata:
  name: redemption
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: redemption
  ports:
  - { name: mesh, port: 15006 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redemption
  labels:
    app.kubernetes.io/component: service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: redemption
  template:
    metadata:
      labels:
        app.kubernetes.io/name: redemption
    spec:
      serviceAccountName: redemption
      containers:
      - name: service
        resources:
          requests: { cpu: 25m, memory: 32Mi }
          limits: { cpu: "1", memory: 256Mi }
      volumes:
      - name: identity
        secret: { secretName: redemption-identity }
      - name: certificate
        secret: { secretName: redemption-identity, items: [{ key: tls.crt, path: tls.crt }] }
