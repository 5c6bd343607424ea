# Where each pod may connect. Servers outside the mesh are known by their port alone:
# add a `to` with the addresses of yours.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: all-to-dns-peers-and-collector
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
  - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
  - to:
    - podSelector: {}
    ports: [{ port: 15006 }]
  - ports: [{ port: 4317 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: services-to-redis
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: service }
  policyTypes: [Egress]
  egress:
  - ports: [{ port: 6379 }, { port: 6380 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: loyalty-to-temporal
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: loyalty }
  policyTypes: [Egress]
  egress:
  - ports: [{ port: 7233 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scenario-to-temporal-and-kafka
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: scenario }
  policyTypes: [Egress]
  egress:
  - ports: [{ port: 7233 }, { port: 9092, endPort: 9098 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: email-to-smtp
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: email }
  policyTypes: [Egress]
  egress:
  - ports: [{ port: 465 }, { port: 587 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-to-jwks
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: gateway }
  policyTypes: [Egress]
  egress:
  - ports: [{ port: 443 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: certificate-renewal-to-api-server
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: certificate-renewal }
  policyTypes: [Egress]
  egress:
  - ports: [{ port: 443 }, { port: 6443 }]
