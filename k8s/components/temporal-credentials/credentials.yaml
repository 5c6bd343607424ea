apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
      - name: service
        env:
        - name: LOYALTY_TEMPORAL__API_KEY
          valueFrom:
            secretKeyRef: { name: temporal, key: api-key, optional: true }
        volumeMounts:
        - { name: temporal-tls, mountPath: /etc/loyalty/temporal, readOnly: true }
      volumes:
      - name: temporal-tls
        secret: { secretName: temporal-tls, optional: true }
