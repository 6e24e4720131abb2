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
            description: The nodes that the policy governs, and how.
            properties:
              driver:
                default: topology-manager
                description: 'The cluster driver: topology-manager, or noop, which is always Installed and disables no
                  node.'
                maxLength: 253
                type: string
              nodeSelector:
                description: 'The nodes that it selects. Default: every Linux node.'
                properties:
                  matchExpressions:
                    description: Further tests of labels.
                    items:
                      description: A test of one label.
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
                          description: The values, for In and NotIn.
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
                    description: Labels that must have these values.
                    type: object
                type: object
              priority:
                default: 0
                description: Of two policies that select one node, the higher priority governs it, then the older, then
                  the first by name.
                type: integer
              require:
                description: What a node must meet. One that falls short is disabled, with the reason.
                properties:
                  minZones:
                    description: The node must have at least this many NUMA zones.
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
                description: Which of the nodes that a pod fits the scheduler `hostfit` prefers.
                properties:
                  strategy:
                    default: FewestZones
                    description: FewestZones keeps a pod in few NUMA zones. LeastAllocated prefers empty zones, MostAllocated
                      full ones, and BalancedAllocation those whose resources stay equally full.
                    enum:
                    - FewestZones
                    - LeastAllocated
                    - MostAllocated
                    - BalancedAllocation
                    type: string
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: How far the policy is in force.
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
                      description: The cause, for people.
                      type: string
                    observedGeneration:
                      description: The generation that this was computed from.
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as Ready.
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
                description: Healthy HostPathDevice devices on the nodes that it governs.
                type: integer
              disabledNodes:
                description: Those that are disabled.
                type: integer
              observedGeneration:
                default: -1
                description: The generation that the operator last acted on; -1 until it has seen the resource.
                type: integer
              overriddenNodes:
                description: Nodes that it selects and another policy governs.
                type: integer
              readyNodes:
                description: Those whose TopologyStatus is Ready.
                type: integer
              selectedNodes:
                description: Nodes that the policy governs.
                type: integer
              state:
                description: The driver's install state.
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
