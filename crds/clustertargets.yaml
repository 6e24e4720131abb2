# Generated from hostfit.api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: clustertargets.hostfit.io
spec:
  group: hostfit.io
  names:
    categories:
    - hostfit
    kind: ClusterTarget
    plural: clustertargets
    shortNames:
    - ct
    singular: clustertarget
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Reachable")].status
      name: Reachable
      type: string
    - jsonPath: .status.placement
      name: Placement
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'Another cluster that runs pods which do not fit in this one. Only pods with the label hostfit.io/burst:
          "true" are sent to it.'
        properties:
          apiVersion:
            description: hostfit.io/v1alpha1
            type: string
          kind:
            description: ClusterTarget
            type: string
          metadata:
            type: object
          spec:
            description: How to reach the target cluster, and which pods may be sent to it.
            properties:
              burstAfter:
                default: "10s"
                description: How long a pod must be unschedulable in this cluster before it is offered to the target.
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: write a duration with a unit, such as 30s, 5m or 1h30m
                  rule: "type(self) == string && self.matches('^(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|\xB5s|\u03BCs|ms|s|m|h))+)$')"
              kubeconfigSecret:
                description: The Secret in hostfit's namespace that contains the target cluster's kubeconfig. `hostfit
                  target-account` generates one.
                properties:
                  key:
                    default: config
                    description: The key in the Secret that contains the kubeconfig. hostfit uses the kubeconfig's current
                      context.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write the name of a Secret
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                required:
                - name
                type: object
              namespaces:
                description: The namespaces whose pods may be sent to the target. The ConfigMaps and Secrets that those
                  pods use are copied with them.
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: write a namespace's exact name, without wildcards, in lower-case letters, digits and '-',
                      such as home
                    rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              nodeAddressType:
                description: The type of the virtual node's address, at which the API server reaches it for kubectl logs
                  and exec. If omitted, it is Hostname if the node has a podCIDR, and InternalIP otherwise.
                enum:
                - InternalIP
                - ExternalIP
                - Hostname
                type: string
              onUnreachable:
                description: What happens to a pod that runs in the target cluster while hostfit cannot reach it.
                properties:
                  action:
                    default: Wait
                    description: Wait keeps the pod as it was last seen. Fail marks the pod as failed so that its controller
                      replaces it, which means that two copies may run for a time.
                    enum:
                    - Wait
                    - Fail
                    type: string
                  after:
                    default: "5m"
                    description: How long an outage must last before the action is taken.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration with a unit, such as 30s, 5m or 1h30m
                      rule: "type(self) == string && self.matches('^(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|\xB5s|\u03BC\
                        s|ms|s|m|h))+)$')"
                type: object
              podNetwork:
                default: Separate
                description: Shared says that this cluster can reach the target's pod IPs, and uses none of them itself.
                  A pod then shows its IP here, so that Services here send it traffic.
                enum:
                - Separate
                - Shared
                type: string
              priority:
                default: 0
                description: When several targets can run a pod, the one with the highest priority gets it.
                type: integer
              serviceAccounts:
                description: The ServiceAccounts that pods keep in the target. Any other pod runs there as `default`.
                  A change applies to the pods that are sent after it.
                items:
                  description: A ServiceAccount in this cluster, and the one that its pods get in the target.
                  properties:
                    name:
                      description: The ServiceAccount's name in this cluster.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: write the name of a ServiceAccount
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    namespace:
                      description: The namespace of both ServiceAccounts.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write a namespace's exact name, without wildcards, in lower-case letters, digits and
                          '-', such as home
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    remoteName:
                      description: Its name in the target, where it must exist. If omitted, the name is the same.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: write the name of a ServiceAccount
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  required:
                  - namespace
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                - name
                x-kubernetes-list-type: map
            required:
            - kubeconfigSecret
            - namespaces
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether the target can be used. Its conditions include Ready, Reachable and Authorized.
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
              node:
                description: The name of the virtual node that represents the target in this cluster.
                type: string
              observedGeneration:
                default: -1
                description: The generation that the operator last acted on. It is -1 until the operator has seen the
                  resource.
                type: integer
              placement:
                description: How a node is chosen in the target. With Candidates, the target runs the scheduler `hostfit`,
                  which chooses. With NodeByNode, it does not, so this cluster checks the target's nodes one by one.
                enum:
                - Candidates
                - NodeByNode
                type: string
              pods:
                description: The number of pods that were sent to the target and have not finished.
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: write a name of at most 55 characters
          rule: size(self.metadata.name) <= 55
    served: true
    storage: true
    subresources:
      status: {}
