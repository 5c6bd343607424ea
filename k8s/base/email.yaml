apiVersion: v1
kind: ServiceAccount
metadata:
  name: email
---
apiVersion: v1
kind: Service
metadata:
  name: email
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: email
  ports:
  - { name: mesh, port: 15006 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: email
  labels:
    app.kubernetes.io/component: service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: email
  template:
    metadata:
      labels:
        app.kubernetes.io/name: email
    spec:
      serviceAccountName: email
      containers:
      - name: service
        env:
        - name: LOYALTY_EMAIL__SMTP_URL
          valueFrom:
            secretKeyRef: { name: smtp, key: url, optional: true }
        resources:
          requests: { cpu: 25m, memory: 32Mi }
          limits: { cpu: "1", memory: 256Mi }
      volumes:
      - name: identity
        secret: { secretName: email-identity }
      - name: certificate
        secret: { secretName: email-identity, items: [{ key: tls.crt, path: tls.crt }] }
