apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostfit-operator
  namespace: hostfit-system
spec:
  template:
    spec:
      containers:
        - name: operator
          env:
            - {name: HOSTFIT_CSI, value: "true"}
