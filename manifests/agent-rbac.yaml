apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostfit-agent
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostfit-agent
rules:
  - apiGroups: [hostfit.io]
    resources: [topologystatuses]
    verbs: [get, list, watch]
  - apiGroups: [hostfit.io]
    resources: [topologystatuses/status]
    verbs: [patch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch, create, patch, delete]
  # The agent reads the kubelet's settings from /configz, and finds the kubelet's port in the Node.
  - apiGroups: [""]
    resources: [nodes, nodes/configz]
    verbs: [get]
  # The agent watches its own node's pods, to learn when their CPUs and devices become free.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # For `api: DRA`, the agent publishes its devices, and reads which of them a claim was given.
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostfit-agent}
subjects:
  - {kind: ServiceAccount, name: hostfit-agent, namespace: hostfit-system}
