# Adds the provisioner csi.hostfit.io, whose volumes can have VolumeSnapshots.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - objects
patches:
  - path: operator.yaml
