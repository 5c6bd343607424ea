# For every service: its process, and Envoy as a native sidecar, which starts before it and stops after it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/component: service
      annotations:
        kubectl.kubernetes.io/default-container: service
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      initContainers:
      - name: envoy
        restartPolicy: Always
        image: envoyproxy/envoy
        workingDir: /etc/envoy
        args: [--config-path, envoy.yaml, --disable-hot-restart, --concurrency, "1", --log-level, warn]
        ports:
        - { name: mesh, containerPort: 15006 }
        startupProbe:
          httpGet: { path: /ready, port: 15021 }
          periodSeconds: 1
          failureThreshold: 60
        livenessProbe:
          httpGet: { path: /ready, port: 15021 }
          timeoutSeconds: 5
        lifecycle:
          # Outlasts the service, so that callers see it stop by their health checks and not by a broken connection.
          preStop:
            sleep: { seconds: 40 }
        resources:
          requests: { cpu: 25m, memory: 48Mi }
          limits: { cpu: "1", memory: 256Mi }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts:
        - { name: envoy, mountPath: /etc/envoy, readOnly: true }
        - { name: identity, mountPath: /etc/loyalty/identity, readOnly: true }
      containers:
      - name: service
        image: loyalty-mesh
        args:
        - serve
        - $(NAME)
        - --config=/etc/loyalty/settings/base.toml
        - --config=/etc/loyalty/settings/site.toml
        envFrom:
        - configMapRef: { name: environment }
        env:
        - name: NAME
          valueFrom:
            fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/name']" }
        - name: LOYALTY_REDIS__URL
          valueFrom:
            secretKeyRef: { name: redis, key: url }
        ports:
        - { name: metrics, containerPort: 9090 }
        # Port 15021 is the sidecar's. It passes health checks alone, and injects no fault.
        startupProbe:
          grpc: { port: 15021, service: process }
          periodSeconds: 1
          failureThreshold: 60
        livenessProbe:
          grpc: { port: 15021, service: process }
          timeoutSeconds: 5
          failureThreshold: 6
        # Redis alone, because loyalty serves reads and queues purchases while Temporal is down.
        readinessProbe:
          grpc: { port: 15021, service: redis }
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 5
        lifecycle:
          # Callers find pods by DNS, which may be 30 s behind. Serve until they have all found the new ones.
          preStop:
            sleep: { seconds: 35 }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts:
        - { name: settings, mountPath: /etc/loyalty/settings, readOnly: true }
        # For the metric of the certificate's expiry. Only Envoy gets the private key.
        - { name: certificate, mountPath: /etc/loyalty/identity, readOnly: true }
