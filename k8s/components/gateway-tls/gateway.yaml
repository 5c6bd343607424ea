apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  template:
    spec:
      containers:
      - name: envoy
        volumeMounts:
        - { name: tls, mountPath: /etc/loyalty/tls, readOnly: true }
      volumes:
      - name: tls
        secret: { secretName: gateway-tls }
