apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - driver.yaml
  - rbac.yaml
labels:
  - pairs:
      app.kubernetes.io/name: hostfit
