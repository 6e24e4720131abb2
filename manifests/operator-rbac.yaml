apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostfit-operator
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostfit-operator
rules:
  - apiGroups: [hostfit.io]
    resources: [hostpathdevices, topologypolicies, clustertargets]
    verbs: [list, watch]
  - apiGroups: [hostfit.io]
    resources: [hostpathdevices/status, topologypolicies/status, clustertargets/status, topologystatuses/status]
    verbs: [patch]
  - apiGroups: [hostfit.io]
    resources: [topologystatuses]
    verbs: [list, watch, create, patch, delete]
  # The operator patches Nodes to set the labels that the agent and disks DaemonSets select.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # A HostPathDevice's `protect` and `namespaces` are enforced by admission policies that the operator creates.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, watch, create, update, delete]
  # So is a TopologyPolicy's `scheduling.adoptPods`.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [get, list, watch, create, update, delete]
  # A HostPathDevice with `api: DRA` has a DeviceClass.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [get, list, watch, create, update, delete]
  # The operator watches its agents' pods, and evicts pods for a HostPathDevice's `onLoss`.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostfit-operator}
subjects:
  - {kind: ServiceAccount, name: hostfit-operator, namespace: hostfit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostfit-operator
  namespace: hostfit-system
rules:
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [get, list, watch, create, update, delete]
  # These two rules are for leader election. RBAC cannot limit `create` to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hostfit-operator]
    verbs: [get, update]
  # The operator checks whether a scheduler pod that is not ready is the leader.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hostfit-scheduler]
    verbs: [get]
  # The operator keeps kube-scheduler's configuration in a ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostfit-operator
  namespace: hostfit-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostfit-operator}
subjects:
  - {kind: ServiceAccount, name: hostfit-operator, namespace: hostfit-system}
