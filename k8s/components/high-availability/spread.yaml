apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchExpressions:
          - { key: app.kubernetes.io/component, operator: Exists }
        matchLabelKeys: [app.kubernetes.io/name, pod-template-hash]
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchExpressions:
          - { key: app.kubernetes.io/component, operator: Exists }
        matchLabelKeys: [app.kubernetes.io/name, pod-template-hash]
