# For the gateway and every service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    spec:
      # The preStop sleep, and then up to 13 s for a service to drain.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # A Service's variables, such as LOYALTY_PORT, would be taken for settings.
      enableServiceLinks: false
      # Envoy looks its peers up every second, by their full names. Try those as they are.
      dnsConfig:
        options:
        - { name: ndots, value: "3" }
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      initContainers:
      - name: envoy-config
        image: loyalty-mesh
        args:
        - envoy-config
        - $(NAME)
        - --out=/etc/envoy
        - --config=/etc/loyalty/settings/base.toml
        - --config=/etc/loyalty/settings/site.toml
        envFrom:
        - configMapRef: { name: environment }
        env:
        - name: NAME
          valueFrom:
            fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/name']" }
        - name: POD_NAME
          valueFrom:
            fieldRef: { fieldPath: metadata.name }
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: { fieldPath: metadata.namespace }
        resources:
          requests: { cpu: 10m, memory: 32Mi }
          limits: { cpu: "1", memory: 128Mi }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts:
        - { name: settings, mountPath: /etc/loyalty/settings, readOnly: true }
        - { name: envoy, mountPath: /etc/envoy }
      volumes:
      - name: settings
        configMap: { name: settings }
      - name: envoy
        emptyDir: { sizeLimit: 16Mi }
