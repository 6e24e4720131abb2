apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostfit-multicluster
rules:
  # The operator reads the target clusters' kubeconfigs, and copies the ConfigMaps and Secrets that remote pods use.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  # For the pods on a virtual node, the operator acts as both the scheduler and the kubelet.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/status, nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create, delete]
  # The Events of a remote pod are copied to its pod here, and their counts are kept up to date.
  - apiGroups: [""]
    resources: [events]
    verbs: [get, patch]
  # The virtual nodes check each caller of kubectl logs and exec, as a kubelet does.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The operator requests their serving certificate, and approves that request. The second signer is that of Amazon EKS.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kubelet-serving, beta.eks.amazonaws.com/app-serving]
    verbs: [approve]
  # For its route /logs, the operator reads the pod's ClusterTarget.
  - apiGroups: [hostfit.io]
    resources: [clustertargets]
    verbs: [get]
  # The UID of kube-system identifies this cluster, so that its remote pods can be told from other clusters'.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-multicluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostfit-multicluster}
subjects:
  - {kind: ServiceAccount, name: hostfit-operator, namespace: hostfit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostfit-multicluster
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostfit-multicluster
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostfit-multicluster}
subjects:
  - {kind: ServiceAccount, name: hostfit-operator, namespace: hostfit-system}
