# These policies limit which objects and fields hostfit's ServiceAccounts may write, which RBAC cannot express.
# They match the ServiceAccounts in any namespace, so that they also apply to an install in another namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostfit-own-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hostfit.io]
        apiVersions: ["*"]
        resources: [topologystatuses, topologystatuses/status]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: node-pods
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:hostfit-(agent|disks)$')
  variables:
    - name: nodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - name: new
      expression: dyn(object).?status.orValue({})
    - name: old
      expression: dyn(oldObject).?status.orValue({})
    - name: changed
      expression: >-
        variables.new.filter(key, !(key in variables.old) || variables.new[key] != variables.old[key])
        + variables.old.filter(key, !(key in variables.new))
  validations:
    - expression: "variables.nodes == [(request.operation == 'DELETE' ? oldObject : object).metadata.name]"
      message: hostfit's node pods may write only their own node's objects, with a token that names that node
      reason: Forbidden
    - expression: |-
        request.resource.group != 'hostfit.io' || request.?subResource.orValue('') == 'status' && (
          request.userInfo.username.endsWith(':hostfit-disks')
          ? variables.changed.all(key, key == 'storage')
          : variables.changed.all(key, !(key in ['storage', 'drained', 'conditions', 'observedGeneration'])))
      message: hostfit's node pods may write only their own part of a TopologyStatus's status
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostfit-own-node
spec:
  policyName: hostfit-own-node
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostfit-own-slices
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        resources: [resourceslices]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: agent
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:hostfit-agent$')
  variables:
    - name: nodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    # The API server lets no update change a slice's node, driver or pool name.
    - name: spec
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object).spec"
  validations:
    - expression: variables.spec.driver == 'hostfit.io' && variables.nodes == [variables.spec.?nodeName.orValue('')]
      message: hostfit's agent may write only its own node's ResourceSlices of the driver hostfit.io
      reason: Forbidden
    # A newer slice with the name of another node's pool would hide that node's devices.
    - expression: |-
        request.operation == 'DELETE' || variables.nodes.all(node,
          variables.spec.pool.name.startsWith(size(node) > 160 ? node.substring(0, 100) : node + '/'))
      message: the name of a pool of hostfit's agent must start with its own node's
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostfit-own-slices
spec:
  policyName: hostfit-own-slices
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostfit-volume-orders
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hostfit.io]
        apiVersions: ["*"]
        resources: [topologystatuses, topologystatuses/status]
        operations: [UPDATE]
  matchConditions:
    - name: scheduler
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:hostfit-scheduler$')
  variables:
    - name: new
      expression: dyn(object).?spec.orValue({})
    - name: old
      expression: dyn(oldObject).?spec.orValue({})
    - name: orders
      expression: "['volumeOrders', 'moreVolumeOrders']"
    - name: newStatus
      expression: dyn(object).?status.orValue({})
    - name: oldStatus
      expression: dyn(oldObject).?status.orValue({})
  validations:
    - expression: |-
        variables.new.all(key, key in variables.orders || key in variables.old && variables.new[key] == variables.old[key])
        && variables.old.all(key, key in variables.orders || key in variables.new)
        && ['labels', 'annotations', 'ownerReferences', 'finalizers'].all(key,
          dyn(object.metadata)[?key] == dyn(oldObject.metadata)[?key])
      message: hostfit's scheduler may change only spec.volumeOrders and spec.moreVolumeOrders of a TopologyStatus
      reason: Forbidden
    - expression: |-
        variables.newStatus.all(key,
          key == 'drained' || key in variables.oldStatus && variables.newStatus[key] == variables.oldStatus[key])
        && variables.oldStatus.all(key, key == 'drained' || key in variables.newStatus)
      message: of a TopologyStatus's status, hostfit's scheduler may change only status.drained
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostfit-volume-orders
spec:
  policyName: hostfit-volume-orders
  validationActions: [Deny]
