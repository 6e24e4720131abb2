# Generated from hostfit.api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: topologypolicies.hostfit.io
spec:
  group: hostfit.io
  names:
    categories:
    - hostfit
    kind: TopologyPolicy
    plural: topologypolicies
    shortNames:
    - tp
    singular: topologypolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.selectedNodes
      name: Nodes
      type: integer
    - jsonPath: .status.disabledNodes
      name: Disabled
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.driver
      name: Driver
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Makes nodes report their NUMA topology, and disables those that cannot align pods as required.
        properties:
          apiVersion:
            description: hostfit.io/v1alpha1
            type: string
          kind:
            description: TopologyPolicy
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: The nodes that the policy governs, and the settings that it applies to them.
            properties:
              driver:
                default: topology-manager
                description: The name of the cluster driver. The built-in drivers are topology-manager and noop. The noop
                  driver always reports Installed and never disables a node.
                maxLength: 253
                type: string
              nodeSelector:
                description: 'Selects the nodes that the policy applies to. Default: every Linux node.'
                properties:
                  matchExpressions:
                    description: Additional requirements on labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label is compared with the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values to compare with. Only In and NotIn take values.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: give values with In and NotIn, and none with Exists and DoesNotExist
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 256
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: The labels that an object must have, with their values.
                    type: object
                type: object
              priority:
                default: 0
                description: When several policies select a node, the one with the highest priority governs it. A tie
                  goes to the older policy, and then to the first by name.
                type: integer
              require:
                description: Requirements that a node must meet. A node that does not is disabled, and its TopologyStatus
                  says why.
                properties:
                  minZones:
                    description: The node must have at least this many NUMA zones (NUMA nodes).
                    type: integer
                    x-kubernetes-validations:
                    - message: write minZones of 1 or more, or leave it out
                      rule: self >= 1
                  topologyManagerPolicies:
                    description: The kubelet's Topology Manager policy must be one of these.
                    items:
                      enum:
                      - none
                      - best-effort
                      - restricted
                      - single-numa-node
                      type: string
                    type: array
                type: object
              scheduling:
                description: Which pods the scheduler `hostfit` places, how it ranks the nodes that a pod fits on, and
                  whether it preempts.
                properties:
                  adoptPods:
                    description: The pods of the default scheduler that get the scheduler `hostfit` when they are created.
                      It needs the API MutatingAdmissionPolicy. The pods of kube-system and of hostfit are never adopted.
                    properties:
                      namespaceSelector:
                        description: 'Selects the pods'' namespaces. Default: every namespace.'
                        properties:
                          matchExpressions:
                            description: Additional requirements on labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  type: string
                                operator:
                                  description: How the label is compared with the values.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values to compare with. Only In and NotIn take values.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: give values with In and NotIn, and none with Exists and DoesNotExist
                                rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            maxItems: 256
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: The labels that an object must have, with their values.
                            type: object
                        type: object
                      podSelector:
                        description: 'Selects the pods by their labels. Default: every pod.'
                        properties:
                          matchExpressions:
                            description: Additional requirements on labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  type: string
                                operator:
                                  description: How the label is compared with the values.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values to compare with. Only In and NotIn take values.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: give values with In and NotIn, and none with Exists and DoesNotExist
                                rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            maxItems: 256
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: The labels that an object must have, with their values.
                            type: object
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  nodeAntiAffinity:
                    description: Weights from 0 to 10 that steer pods away from nodes with a free whole disk, unless the
                      pod needs such a disk.
                    properties:
                      Device:
                        default: 0
                        description: The weight for disks of Device pools.
                        type: integer
                        x-kubernetes-validations:
                        - message: write a weight from 0 to 10
                          rule: self >= 0 && self <= 10
                      MountPoint:
                        default: 0
                        description: The weight for disks of MountPoint pools.
                        type: integer
                        x-kubernetes-validations:
                        - message: write a weight from 0 to 10
                          rule: self >= 0 && self <= 10
                    type: object
                  storageStrategy:
                    default: Spread
                    description: How a disk of a Directory, File or LVM pool is chosen. Spread prefers the emptiest disk,
                      and Binpack prefers the fullest.
                    enum:
                    - Spread
                    - Binpack
                    type: string
                  strategy:
                    default: FewestZones
                    description: FewestZones prefers nodes where the pod spans the fewest NUMA zones. LeastAllocated prefers
                      empty zones, and MostAllocated prefers full ones. BalancedAllocation prefers zones whose resources
                      would be evenly used.
                    enum:
                    - FewestZones
                    - LeastAllocated
                    - MostAllocated
                    - BalancedAllocation
                    type: string
                  zonePreemption:
                    description: 'Whether to evict pods of lower priority for a pod that fits a node''s totals but no
                      NUMA zone. Default: true.'
                    type: boolean
                type: object
              storagePools:
                description: The pools of disks that the nodes offer for volumes. Removing a pool does not delete any
                  data.
                items:
                  description: A pool of disks. A StorageClass selects it with the parameter `pool`.
                  properties:
                    capacity:
                      description: The capacity that each path of a Directory or File pool offers. The size of the path's
                        filesystem is both the default and the maximum.
                      maxLength: 18
                      pattern: ^[0-9]+([.][0-9]+)?([KMGTP]i|[kMGTP])?$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: write a size above zero, such as 100Gi
                        rule: 'type(self) in [string] ? [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17].all(i,
                          i >= size(self) || ''0123456789.kKMGTPi''.indexOf(self.charAt(i)) >= 0) && [0, 1, 2, 3, 4, 5,
                          6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17].exists(i, i < size(self) && ''123456789''.indexOf(self.charAt(i))
                          >= 0) : self > 0'
                    cordoned:
                      description: The disks that take no new volumes. Their volumes stay usable, and can still grow and
                        be deleted.
                      items:
                        description: A disk that takes no new volumes.
                        properties:
                          node:
                            description: The disk's node. By default the path is cordoned on all nodes.
                            maxLength: 253
                            minLength: 1
                            type: string
                          path:
                            description: The disk's path or volume group, as `kubectl hostfit volumes` shows it. It is
                              not a glob.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - path
                        type: object
                      maxItems: 64
                      type: array
                    name:
                      description: The pool's name.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write lower-case letters, digits, '-' and '.', such as scratch
                        rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    nodeLocal:
                      description: 'If true, hostfit assumes that no other node can reach these disks, even a node that
                        has a disk with the same identity. Default: false.'
                      type: boolean
                    overprovisionRatio:
                      description: 'How many times its size a thin pool offers. Default: 1.'
                      maximum: 100
                      minimum: 1
                      type: number
                    paths:
                      description: Absolute paths or globs on the node. Each match is one disk.
                      items:
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: write an absolute path, starting with /, such as /dev/fuse
                          rule: self.startsWith('/')
                        - message: write the path without '..', such as /dev/fuse
                          rule: '!(self + ''/'').contains(''/../'')'
                        - message: write the path on one line, without control characters
                          rule: '!self.matches(''[\\x00-\\x1f]'')'
                      maxItems: 64
                      minItems: 1
                      type: array
                    requireMountPoint:
                      description: 'If true, a path of a Directory or File pool is used only while a filesystem is mounted
                        on it. Default: true.'
                      type: boolean
                    thinPool:
                      description: The name of an existing thin pool in each volume group. By default, volumes are thick.
                      maxLength: 127
                      type: string
                      x-kubernetes-validations:
                      - message: write the name that `lvs` shows, such as pool0
                        rule: self.matches('^[A-Za-z0-9_+][-A-Za-z0-9_+.]*$')
                    type:
                      description: 'The kind of volume that the pool provides: a directory (Directory), a file behind
                        a loop device (File), a logical volume (LVM), a whole mounted filesystem (MountPoint) or a whole
                        block device (Device).'
                      enum:
                      - Directory
                      - LVM
                      - MountPoint
                      - Device
                      - File
                      type: string
                    volumeGroups:
                      description: The names of existing LVM volume groups. Each counts as one disk.
                      items:
                        maxLength: 127
                        type: string
                        x-kubernetes-validations:
                        - message: write the name that `vgs` shows, such as data
                          rule: self.matches('^[A-Za-z0-9_+][-A-Za-z0-9_+.]*$')
                      maxItems: 64
                      minItems: 1
                      type: array
                  required:
                  - name
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: give volumeGroups for the type LVM, and paths for any other
                    rule: 'self.type == ''LVM'' ? has(self.volumeGroups) && !has(self.paths) : has(self.paths) && !has(self.volumeGroups)'
                  - message: only a Directory or File pool takes a capacity
                    rule: self.type in ['Directory', 'File'] || !has(self.capacity)
                  - message: only a Directory or File pool can do without a mount point
                    rule: self.type in ['Directory', 'File'] || !has(self.requireMountPoint) || self.requireMountPoint
                  - message: only an LVM pool takes a thinPool
                    rule: self.type == 'LVM' || !has(self.thinPool)
                  - message: only a pool with a thinPool can be overprovisioned
                    rule: has(self.thinPool) || !has(self.overprovisionRatio) || self.overprovisionRatio == 1.0
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
          status:
            default:
              observedGeneration: -1
            description: The state of the policy and of the nodes that it governs.
            properties:
              conditions:
                description: The resource's conditions.
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: A human-readable explanation of the status.
                      type: string
                    observedGeneration:
                      description: The generation of the resource that the condition is based on.
                      type: integer
                    reason:
                      description: A one-word reason code for the status, for use by programs.
                      type: string
                    status:
                      description: Whether the condition is True, False or Unknown.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: The type of the condition, such as Ready.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              devices:
                description: The number of healthy HostPathDevice devices on the governed nodes.
                type: integer
              disabledNodes:
                description: The number of governed nodes that are disabled.
                type: integer
              lastGood:
                description: The last spec that the operator could parse. It stays in force for as long as a later spec
                  cannot be parsed.
                properties:
                  generation:
                    description: The generation of that spec.
                    type: integer
                  spec:
                    description: That spec, as JSON.
                    type: string
                required:
                - generation
                - spec
                type: object
              observedGeneration:
                default: -1
                description: The generation that the operator last acted on. It is -1 until the operator has seen the
                  resource.
                type: integer
              overriddenNodes:
                description: The number of nodes that this policy selects but another policy governs.
                type: integer
              readyNodes:
                description: The number of governed nodes whose TopologyStatus is Ready.
                type: integer
              selectedNodes:
                description: The number of nodes that the policy governs.
                type: integer
              state:
                description: The install state that the cluster driver reports.
                enum:
                - Unknown
                - NotInstalled
                - Updating
                - Installed
                - Uninstalling
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
