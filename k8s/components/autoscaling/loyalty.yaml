# Needs an adapter that serves both metrics: see docs/kubernetes.md.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: loyalty
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: loyalty }
  minReplicas: 3
  maxReplicas: 12
  metrics:
  - type: External
    external:
      metric: { name: loyalty_task_queue_backlog }
      target: { type: AverageValue, averageValue: "100" }
  # Queued purchases wait in Redis before they become Temporal's tasks.
  - type: External
    external:
      metric: { name: loyalty_backlog_commands }
      target: { type: AverageValue, averageValue: "2000" }
  behavior:
    # A worker that stops takes its cache of workflows with it, and the others replay them.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
      - { type: Pods, value: 1, periodSeconds: 120 }
