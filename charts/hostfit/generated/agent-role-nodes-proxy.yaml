# Generated from manifests/ by `make generate`. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-agent
rules:
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses/status
  verbs:
  - patch
- apiGroups:
  - topology.node.k8s.io
  resources:
  - noderesourcetopologies
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - nodes
  - nodes/configz
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceslices
  verbs:
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaims
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - nodes/proxy
  verbs:
  - get
