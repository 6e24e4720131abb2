# Generated from hostfit.api by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- clustertargets.yaml
- hostpathdevices.yaml
- topologypolicies.yaml
- topologystatuses.yaml
