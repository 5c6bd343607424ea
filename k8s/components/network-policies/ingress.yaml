# Who may connect to each pod. Which methods they may then call is for the sidecars to decide.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-ingress
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: anyone-to-gateway
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: gateway }
  policyTypes: [Ingress]
  ingress:
  - ports: [{ port: 8080 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-to-services
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: service }
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: { app.kubernetes.io/name: gateway }
    ports: [{ port: 15006 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: loyalty-to-its-callees
spec:
  podSelector:
    matchExpressions:
    - { key: app.kubernetes.io/name, operator: In, values: [access, customer, email, redemption] }
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: { app.kubernetes.io/name: loyalty }
    ports: [{ port: 15006 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: customer-to-its-callees
spec:
  podSelector:
    matchExpressions:
    - { key: app.kubernetes.io/name, operator: In, values: [loyalty, email, scenario] }
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: { app.kubernetes.io/name: customer }
    ports: [{ port: 15006 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scenario-to-its-callees
spec:
  podSelector:
    matchExpressions:
    - { key: app.kubernetes.io/name, operator: In, values: [access, customer, loyalty, email] }
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: { app.kubernetes.io/name: scenario }
    ports: [{ port: 15006 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redemption-to-its-callees
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: loyalty }
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: { app.kubernetes.io/name: redemption }
    ports: [{ port: 15006 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: email-to-its-callees
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: scenario }
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: { app.kubernetes.io/name: email }
    ports: [{ port: 15006 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitoring-to-metrics
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: service }
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
    ports: [{ port: 9090 }]
