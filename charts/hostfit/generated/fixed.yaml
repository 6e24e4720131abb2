# Generated from manifests/ by `make generate`. Do not edit.
---
apiVersion: v1
kind: ResourceQuota
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-critical-pods
  namespace: hostfit-system
spec:
  hard:
    pods: "1G"
  scopeSelector:
    matchExpressions:
    - operator: In
      scopeName: PriorityClass
      values:
      - system-node-critical
      - system-cluster-critical
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-operator
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-operator
rules:
- apiGroups:
  - hostfit.io
  resources:
  - hostpathdevices
  - topologypolicies
  - clustertargets
  verbs:
  - list
  - watch
- apiGroups:
  - hostfit.io
  resources:
  - hostpathdevices/status
  - topologypolicies/status
  - clustertargets/status
  - topologystatuses/status
  verbs:
  - patch
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses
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
  verbs:
  - list
  - watch
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods/eviction
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostfit-operator
subjects:
- kind: ServiceAccount
  name: hostfit-operator
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-operator
  namespace: hostfit-system
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - hostfit-operator
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - hostfit-scheduler
  resources:
  - leases
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-operator
  namespace: hostfit-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostfit-operator
subjects:
- kind: ServiceAccount
  name: hostfit-operator
  namespace: hostfit-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-agent
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostfit-agent
subjects:
- kind: ServiceAccount
  name: hostfit-agent
  namespace: hostfit-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-disks
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-disks
rules:
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses
  verbs:
  - list
  - watch
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-disks
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostfit-disks
subjects:
- kind: ServiceAccount
  name: hostfit-disks
  namespace: hostfit-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scheduler
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scheduler-stock
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:kube-scheduler
subjects:
- kind: ServiceAccount
  name: hostfit-scheduler
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scheduler-volumes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:volume-scheduler
subjects:
- kind: ServiceAccount
  name: hostfit-scheduler
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scheduler
rules:
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses
  verbs:
  - list
  - watch
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses/status
  verbs:
  - patch
- apiGroups:
  - hostfit.io
  resources:
  - topologystatuses
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - persistentvolumes
  verbs:
  - create
  - delete
- apiGroups:
  - ''
  resources:
  - persistentvolumeclaims/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - pods/eviction
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostfit-scheduler
subjects:
- kind: ServiceAccount
  name: hostfit-scheduler
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scheduler
  namespace: hostfit-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - hostfit-scheduler
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scheduler
  namespace: hostfit-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostfit-scheduler
subjects:
- kind: ServiceAccount
  name: hostfit-scheduler
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scc-nonroot
  namespace: hostfit-system
rules:
- apiGroups:
  - security.openshift.io
  resourceNames:
  - nonroot-v2
  resources:
  - securitycontextconstraints
  verbs:
  - use
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scc-nonroot
  namespace: hostfit-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostfit-scc-nonroot
subjects:
- kind: ServiceAccount
  name: hostfit-operator
  namespace: hostfit-system
- kind: ServiceAccount
  name: hostfit-scheduler
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scc-privileged
  namespace: hostfit-system
rules:
- apiGroups:
  - security.openshift.io
  resourceNames:
  - privileged
  resources:
  - securitycontextconstraints
  verbs:
  - use
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-scc-privileged
  namespace: hostfit-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostfit-scc-privileged
subjects:
- kind: ServiceAccount
  name: hostfit-agent
  namespace: hostfit-system
- kind: ServiceAccount
  name: hostfit-disks
  namespace: hostfit-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-own-node
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:hostfit-(agent|disks)$')
    name: node-pods
  matchConstraints:
    resourceRules:
    - apiGroups:
      - hostfit.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - topologystatuses
      - topologystatuses/status
    - apiGroups:
      - topology.node.k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - noderesourcetopologies
  validations:
  - expression: 'variables.nodes == [(request.operation == ''DELETE'' ? oldObject : object).metadata.name]'
    message: hostfit's node pods may write only their own node's objects, with a token that names that node
    reason: Forbidden
  - expression: "request.resource.group != 'hostfit.io' || request.?subResource.orValue('') == 'status' && (\n  request.userInfo.username.endsWith(':hostfit-disks')\n\
      \  ? variables.changed.all(key, key == 'storage')\n  : variables.changed.all(key, !(key in ['storage', 'drained',\
      \ 'conditions', 'observedGeneration'])))"
    message: hostfit's node pods may write only their own part of a TopologyStatus's status
    reason: Forbidden
  variables:
  - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    name: nodes
  - expression: dyn(object).?status.orValue({})
    name: new
  - expression: dyn(oldObject).?status.orValue({})
    name: old
  - expression: variables.new.filter(key, !(key in variables.old) || variables.new[key] != variables.old[key]) + variables.old.filter(key,
      !(key in variables.new))
    name: changed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-own-node
spec:
  policyName: hostfit-own-node
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-own-slices
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:hostfit-agent$')
    name: agent
  matchConstraints:
    resourceRules:
    - apiGroups:
      - resource.k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - resourceslices
  validations:
  - expression: variables.spec.driver == 'hostfit.io' && variables.nodes == [variables.spec.?nodeName.orValue('')]
    message: hostfit's agent may write only its own node's ResourceSlices of the driver hostfit.io
    reason: Forbidden
  - expression: "request.operation == 'DELETE' || variables.nodes.all(node,\n  variables.spec.pool.name.startsWith(size(node)\
      \ > 160 ? node.substring(0, 100) : node + '/'))"
    message: the name of a pool of hostfit's agent must start with its own node's
    reason: Forbidden
  variables:
  - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    name: nodes
  - expression: 'dyn(request.operation == ''DELETE'' ? oldObject : object).spec'
    name: spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-own-slices
spec:
  policyName: hostfit-own-slices
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-volume-orders
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:hostfit-scheduler$')
    name: scheduler
  matchConstraints:
    resourceRules:
    - apiGroups:
      - hostfit.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - topologystatuses
      - topologystatuses/status
  validations:
  - expression: "variables.new.all(key, key in variables.orders || key in variables.old && variables.new[key] == variables.old[key])\n\
      && variables.old.all(key, key in variables.orders || key in variables.new)\n&& ['labels', 'annotations', 'ownerReferences',\
      \ 'finalizers'].all(key,\n  dyn(object.metadata)[?key] == dyn(oldObject.metadata)[?key])"
    message: hostfit's scheduler may change only spec.volumeOrders and spec.moreVolumeOrders of a TopologyStatus
    reason: Forbidden
  - expression: "variables.newStatus.all(key,\n  key == 'drained' || key in variables.oldStatus && variables.newStatus[key]\
      \ == variables.oldStatus[key])\n&& variables.oldStatus.all(key, key == 'drained' || key in variables.newStatus)"
    message: of a TopologyStatus's status, hostfit's scheduler may change only status.drained
    reason: Forbidden
  variables:
  - expression: dyn(object).?spec.orValue({})
    name: new
  - expression: dyn(oldObject).?spec.orValue({})
    name: old
  - expression: '[''volumeOrders'', ''moreVolumeOrders'']'
    name: orders
  - expression: dyn(object).?status.orValue({})
    name: newStatus
  - expression: dyn(oldObject).?status.orValue({})
    name: oldStatus
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-volume-orders
spec:
  policyName: hostfit-volume-orders
  validationActions:
  - Deny
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: hostfit
  name: hostfit-operator
  namespace: hostfit-system
spec:
  ports:
  - appProtocol: http
    name: http
    port: 8080
    targetPort: http
  - appProtocol: kubernetes.io/h2c
    name: grpc
    port: 9090
    targetPort: grpc
  selector:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: hostfit
