apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector:
    app.kubernetes.io/name: gateway
  ports:
  - { name: public, port: 8080, targetPort: public }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels:
    app.kubernetes.io/component: gateway
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gateway
        app.kubernetes.io/component: gateway
    spec:
      serviceAccountName: gateway
      containers:
      - name: envoy
        image: envoyproxy/envoy
        workingDir: /etc/envoy
        args: [--config-path, envoy.yaml, --disable-hot-restart, --concurrency, "2", --log-level, warn]
        ports:
        - { name: public, containerPort: 8080 }
        startupProbe:
          httpGet: { path: /ready, port: 15021 }
          periodSeconds: 1
          failureThreshold: 60
        readinessProbe:
          httpGet: { path: /ready, port: 15021 }
          periodSeconds: 5
          timeoutSeconds: 3
        livenessProbe:
          httpGet: { path: /ready, port: 15021 }
          timeoutSeconds: 5
        lifecycle:
          # Envoy does not drain on SIGTERM. It asks each client to reconnect every 30 s,
          # so by the end of this they have all moved to another pod.
          preStop:
            sleep: { seconds: 45 }
        resources:
          requests: { cpu: 50m, memory: 64Mi }
          limits: { cpu: "2", memory: 512Mi }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts:
        - { name: envoy, mountPath: /etc/envoy, readOnly: true }
        - { name: identity, mountPath: /etc/loyalty/identity, readOnly: true }
      volumes:
      - name: identity
        secret: { secretName: gateway-identity }
