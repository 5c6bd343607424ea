apiVersion: v1
kind: ServiceAccount
metadata:
  name: certificate-renewal
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: certificate-renewal
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [patch]
  resourceNames:
  - access-identity
  - chaos-identity
  - customer-identity
  - email-identity
  - gateway-identity
  - loyalty-identity
  - redemption-identity
  - scenario-identity
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: certificate-renewal
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: certificate-renewal }
subjects:
- { kind: ServiceAccount, name: certificate-renewal }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: certificate-renewal
spec:
  schedule: "@weekly"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 900
      template:
        metadata:
          labels:
            app.kubernetes.io/name: certificate-renewal
        spec:
          serviceAccountName: certificate-renewal
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile: { type: RuntimeDefault }
          initContainers:
          - name: issue
            image: loyalty-mesh
            args: [certs, /certificates, --authority=/authority]
            resources:
              requests: { cpu: 10m, memory: 32Mi }
              limits: { cpu: "1", memory: 128Mi }
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: { drop: [ALL] }
            volumeMounts:
            - { name: authority, mountPath: /authority, readOnly: true }
            - { name: certificates, mountPath: /certificates }
          containers:
          - name: update-secrets
            image: curlimages/curl
            command:
            - sh
            - /scripts/update-secrets.sh
            - /certificates
            - /var/run/secrets/kubernetes.io/serviceaccount
            - https://kubernetes.default.svc
            resources:
              requests: { cpu: 10m, memory: 16Mi }
              limits: { cpu: "1", memory: 64Mi }
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: { drop: [ALL] }
            volumeMounts:
            - { name: certificates, mountPath: /certificates, readOnly: true }
            - { name: scripts, mountPath: /scripts, readOnly: true }
          volumes:
          - name: authority
            secret: { secretName: mesh-authority }
          - name: certificates
            emptyDir: { medium: Memory, sizeLimit: 1Mi }
          - name: scripts
            configMap: { name: certificate-renewal }
