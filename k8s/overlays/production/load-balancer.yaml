apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  type: LoadBalancer
  ports:
  - { port: 8080, $patch: delete }
  - { name: https, port: 443, targetPort: public }
