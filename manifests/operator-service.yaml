apiVersion: v1
kind: Service
metadata:
  name: hostfit-operator
  namespace: hostfit-system
  labels:
    app.kubernetes.io/component: operator
spec:
  selector:
    app.kubernetes.io/name: hostfit
    app.kubernetes.io/component: operator
  ports:
    - {name: http, port: 8080, targetPort: http, appProtocol: http}
    - {name: grpc, port: 9090, targetPort: grpc, appProtocol: kubernetes.io/h2c}
