# Generated from manifests/ by `make generate`. Do not edit.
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
  - get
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
