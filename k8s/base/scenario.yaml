apiVersion: v1
kind: ServiceAccount
metadata:
  name: scenario
---
apiVersion: v1
kind: Service
metadata:
  name: scenario
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: scenario
  ports:
  - { name: mesh, port: 15006 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scenario
  labels:
    app.kubernetes.io/component: service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: scenario
  template:
    metadata:
      labels:
        app.kubernetes.io/name: scenario
    spec:
      serviceAccountName: scenario
      containers:
      - name: service
        resources:
          requests: { cpu: 50m, memory: 128Mi }
          limits: { cpu: "1", memory: 1Gi }
      volumes:
      - name: identity
        secret: { secretName: scenario-identity }
      - name: certificate
        secret: { secretName: scenario-identity, items: [{ key: tls.crt, path: tls.crt }] }
