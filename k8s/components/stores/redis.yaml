apiVersion: v1
kind: ServiceAccount
metadata:
  name: redis
  labels:
    app.kubernetes.io/component: store
---
apiVersion: v1
kind: Service
metadata:
  name: redis
  labels:
    app.kubernetes.io/component: store
spec:
  selector:
    app.kubernetes.io/name: redis
  ports:
  - { name: redis, port: 6379 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  labels:
    app.kubernetes.io/component: store
spec:
  serviceName: redis
  selector:
    matchLabels:
      app.kubernetes.io/name: redis
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: { storage: 2Gi }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: redis
        app.kubernetes.io/component: store
    spec:
      serviceAccountName: redis
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
      - name: redis
        image: redis:8.8.0-alpine
        command: [redis-server]
        args:
        - --dir
        - /data
        - --appendonly
        - "yes"
        - --appendfsync
        - always
        - --save
        - ""
        # Each member's ledger is a stream, for which Redis sets aside this much from the start.
        - --stream-node-max-bytes
        - "1024"
        # Refuse writes well before the kernel would kill it.
        - --maxmemory
        - 512mb
        - --maxmemory-policy
        - noeviction
        - --requirepass
        - $(REDISCLI_AUTH)
        env:
        - name: REDISCLI_AUTH
          valueFrom:
            secretKeyRef: { name: redis, key: password }
        ports:
        - { name: redis, containerPort: 6379 }
        # The port opens before the data is loaded. PING fails until it is.
        readinessProbe:
          exec:
            command: [redis-cli, -e, ping]
          periodSeconds: 5
          timeoutSeconds: 3
        livenessProbe:
          tcpSocket: { port: redis }
        resources:
          requests: { cpu: 50m, memory: 64Mi }
          limits: { cpu: "1", memory: 1Gi }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts:
        - { name: data, mountPath: /data }
