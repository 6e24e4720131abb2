# The rights to send pods to other clusters. Without them hostfit can read no Secret.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
labels:
  - pairs:
      app.kubernetes.io/name: hostfit
