apiVersion: v1
kind: ServiceAccount
metadata:
  name: temporal
  labels:
    app.kubernetes.io/component: store
---
apiVersion: v1
kind: Service
metadata:
  name: temporal
  labels:
    app.kubernetes.io/component: store
spec:
  selector:
    app.kubernetes.io/name: temporal
  ports:
  - { name: frontend, port: 7233 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: temporal
  labels:
    app.kubernetes.io/component: store
spec:
  serviceName: temporal
  selector:
    matchLabels:
      app.kubernetes.io/name: temporal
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
        app.kubernetes.io/name: temporal
        app.kubernetes.io/component: store
    spec:
      serviceAccountName: temporal
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
      - name: temporal
        image: temporalio/temporal:1.7.0
        args:
        - server
        - start-dev
        - --ip=0.0.0.0
        - --db-filename=/data/temporal.db
        - --sqlite-pragma=journal_mode=WAL
        - --sqlite-pragma=synchronous=FULL
        # Otherwise a task can go to a worker that has just stopped, and wait 10 s to time out.
        - --dynamic-config-value=frontend.enableCancelWorkerPollsOnShutdown=true
        # The settings of `loyalty up`, which crates/stack/src/plan.rs explains.
        - --dynamic-config-value=frontend.enableServerVersionCheck=false
        - --dynamic-config-value=system.enableActivityEagerExecution=true
        - --dynamic-config-value=history.transferProcessorMaxPollRPS=1000
        - --dynamic-config-value=history.timerProcessorMaxPollRPS=1000
        - --dynamic-config-value=frontend.rps=100000
        - --dynamic-config-value=frontend.namespaceRPS=100000
        - --dynamic-config-value=matching.rps=100000
        - --dynamic-config-value=history.rps=100000
        - --dynamic-config-value=history.workflowIdReuseMinimalInterval="0s"
        env:
        # It needs a user's name, whether or not the image has one for this id.
        - { name: USER, value: temporal }
        - { name: HOME, value: /tmp }
        ports:
        - { name: frontend, containerPort: 7233 }
        - { name: ui, containerPort: 8233 }
        startupProbe:
          grpc: { port: 7233, service: temporal.api.workflowservice.v1.WorkflowService }
          periodSeconds: 1
          failureThreshold: 120
        livenessProbe:
          tcpSocket: { port: frontend }
        resources:
          requests: { cpu: 100m, memory: 256Mi }
          limits: { cpu: "2", memory: 2Gi }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts:
        - { name: data, mountPath: /data }
        - { name: tmp, mountPath: /tmp }
      volumes:
      - name: tmp
        emptyDir: {}
