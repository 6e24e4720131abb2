# Generated from manifests/ by `make generate`. Do not edit.
---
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostpathdevices.hostfit.io
spec:
  group: hostfit.io
  names:
    categories:
    - hostfit
    kind: HostPathDevice
    plural: hostpathdevices
    shortNames:
    - hpd
    singular: hostpathdevice
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.resourceName
      name: Resource
      type: string
    - jsonPath: .status.readyNodes
      name: Nodes
      type: integer
    - jsonPath: .status.devices
      name: Devices
      type: integer
    - jsonPath: .status.shares
      name: Shares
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
        description: Offers a node's device files, files or directories to unprivileged pods, as an extended resource.
        properties:
          apiVersion:
            description: hostfit.io/v1alpha1
            type: string
          kind:
            description: HostPathDevice
            type: string
          metadata:
            type: object
          spec:
            description: The devices to offer, and the nodes that offer them.
            properties:
              api:
                description: 'How pods get the devices. With DevicePlugin, they ask for the extended resource. With DRA,
                  they claim devices of the DeviceClass <name>.hostfit.io, which needs Kubernetes 1.34 and a runtime with
                  CDI. Default: DevicePlugin.'
                enum:
                - DevicePlugin
                - DRA
                type: string
              devices:
                description: Where to look for devices. Each match of each entry is one device, and all are offered under
                  the same resource name.
                items:
                  description: Where to look for devices, and how a container gets them.
                  properties:
                    containerPath:
                      description: 'The device''s path inside the container. If it ends with a slash, the file''s base
                        name is appended. Default: the path on the node.'
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write an absolute path, starting with /, such as /dev/fuse
                        rule: self.startsWith('/')
                      - message: write the path without '..', such as /dev/fuse
                        rule: '!(self + ''/'').contains(''/../'')'
                      - message: write the path on one line, without control characters
                        rule: '!self.matches(''[\\x00-\\x1f]'')'
                    mountPropagation:
                      description: 'With HostToContainer, the container also sees what the node mounts in the directory
                        later. That needs a runtime with CDI. Default: None.'
                      enum:
                      - None
                      - HostToContainer
                      type: string
                    numaNode:
                      description: The NUMA zone (NUMA node) that the device belongs to. By default a device file's zone
                        is read from sysfs, and other files have none.
                      type: integer
                      x-kubernetes-validations:
                      - message: write a NUMA zone's ID, from 0 to 63, or leave it out
                        rule: self >= 0 && self < 64
                    owner:
                      description: 'Who owns the device files inside the container, including those of companions. With
                        Node, they have the owner and mode that they have on the node. With Container, they belong to
                        the container''s user, which needs a runtime with CDI. Nothing changes on the node. Default: Node.'
                      enum:
                      - Node
                      - Container
                      type: string
                    path:
                      description: An absolute path or a glob on the node. Each match is one device.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write an absolute path, starting with /, such as /dev/fuse
                        rule: self.startsWith('/')
                      - message: write the path without '..', such as /dev/fuse
                        rule: '!(self + ''/'').contains(''/../'')'
                      - message: write the path on one line, without control characters
                        rule: '!self.matches(''[\\x00-\\x1f]'')'
                    permissions:
                      description: 'The container''s access to device files: any of r (read), w (write) and m (mknod).
                        Default: rw.'
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write one to three of the letters r, w and m, such as rw
                        rule: self.matches('^[rwm]{1,3}$')
                    readOnly:
                      description: 'If true, files and directories are mounted read-only. Default: false.'
                      type: boolean
                    shares:
                      description: 'The number of containers that can use one device at the same time. Each share is one
                        unit of the extended resource. Default: 1.'
                      type: integer
                      x-kubernetes-validations:
                      - message: write shares from 1 to 10000, or leave it out for one holder at a time
                        rule: self >= 1 && self <= 10000
                    type:
                      description: A match is offered only if it has this file type. By default every type is offered.
                      enum:
                      - CharDevice
                      - BlockDevice
                      - Directory
                      - File
                      - Socket
                      - MountPoint
                      type: string
                    usb:
                      description: Selects USB devices by their IDs instead of by a path. Each attached match is one device.
                      properties:
                        port:
                          description: The bus and port as /sys/bus/usb/devices names them, such as 1-1.4. By default
                            any port matches.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write the port as sysfs names it, such as "1-1.4"
                            rule: self.matches('^[0-9]+-[0-9]+([.][0-9]+)*$')
                        product:
                          description: The product ID, as four hex digits in quotes. Letter case does not matter.
                          maxLength: 16
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: 'write four hex digits in quotes, such as "0403": without quotes, YAML reads a number
                              and changes it'
                            rule: type(self) in [string] && size(self) == 4 && [0, 1, 2, 3].all(i, i >= size(self) ||
                              '0123456789abcdefABCDEF'.indexOf(self.charAt(i)) >= 0)
                        serial:
                          description: The exact serial number, in quotes. By default any serial number matches.
                          maxLength: 256
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: write the serial number in quotes, such as "0001"
                            rule: type(self) in [string]
                        subsystem:
                          description: The container gets the USB device's device files of this subsystem. By default
                            it gets the raw device file under /dev/bus/usb.
                          enum:
                          - tty
                          - video4linux
                          - input
                          - hidraw
                          - sound
                          type: string
                        vendor:
                          description: The vendor ID, as four hex digits in quotes. Letter case does not matter.
                          maxLength: 16
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: 'write four hex digits in quotes, such as "0403": without quotes, YAML reads a number
                              and changes it'
                            rule: type(self) in [string] && size(self) == 4 && [0, 1, 2, 3].all(i, i >= size(self) ||
                              '0123456789abcdefABCDEF'.indexOf(self.charAt(i)) >= 0)
                      required:
                      - vendor
                      - product
                      type: object
                    with:
                      description: Additional paths, called companions, that a container gets together with the device.
                      items:
                        description: An additional path that a container gets together with the device.
                        properties:
                          containerPath:
                            description: 'The path inside the container. If it ends with a slash, the file''s base name
                              is appended. Default: the path on the node.'
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: write an absolute path, starting with /, such as /dev/fuse
                              rule: self.startsWith('/')
                            - message: write the path without '..', such as /dev/fuse
                              rule: '!(self + ''/'').contains(''/../'')'
                            - message: write the path on one line, without control characters
                              rule: '!self.matches(''[\\x00-\\x1f]'')'
                          match:
                            description: 'With All, each device comes with every match of this path. With Paired, the
                              n-th device comes with the n-th match. Default: All.'
                            enum:
                            - All
                            - Paired
                            type: string
                          optional:
                            description: 'If true, the device is offered even when this path matches nothing. Default:
                              false.'
                            type: boolean
                          path:
                            description: An absolute path or a glob on the node.
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: write an absolute path, starting with /, such as /dev/fuse
                              rule: self.startsWith('/')
                            - message: write the path without '..', such as /dev/fuse
                              rule: '!(self + ''/'').contains(''/../'')'
                            - message: write the path on one line, without control characters
                              rule: '!self.matches(''[\\x00-\\x1f]'')'
                          permissions:
                            description: 'The container''s access to device files: any of r, w and m. Default: the device''s
                              permissions.'
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: write one to three of the letters r, w and m, such as rw
                              rule: self.matches('^[rwm]{1,3}$')
                          readOnly:
                            description: 'If true, files and directories are mounted read-only. Default: the device''s
                              readOnly.'
                            type: boolean
                        required:
                        - path
                        type: object
                      maxItems: 16
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: write either path or usb in each entry
                    rule: has(self.path) != has(self.usb)
                maxItems: 128
                type: array
                x-kubernetes-validations:
                - message: 'list at least one device, such as {path: /dev/fuse}'
                  rule: size(self) > 0
                - message: write at most 50000 shares in all
                  rule: 'self.map(entry, has(entry.shares) ? entry.shares : 1).sum() <= 50000'
              env:
                additionalProperties:
                  type: string
                description: Environment variables to set in each container that is allocated a device.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: write variable names in printable ASCII, without '=', such as RADIO_REGION
                  rule: self.all(name, name.matches('^[ -<>-~]+$'))
              namespaces:
                description: The namespaces whose pods may request the resource. An empty list allows none. By default
                  all namespaces may.
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: write a namespace's exact name, without wildcards, in lower-case letters, digits and '-',
                      such as home
                    rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                maxItems: 256
                type: array
              nodeSelector:
                description: 'Selects the nodes that offer the devices. Default: every Linux node.'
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
              onLoss:
                description: What happens to a pod when its device disappears or becomes unhealthy.
                properties:
                  action:
                    default: Report
                    description: 'Report records an Event. Evict also evicts the pod, provided that a controller will
                      replace it. Default: Report.'
                    enum:
                    - Report
                    - Evict
                    type: string
                  after:
                    default: "30s"
                    description: 'How long the device must stay lost before the pod is evicted. Default: 30s.'
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration with a unit, such as 30s, 5m or 1h30m
                      rule: "type(self) == string && self.matches('^(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|\xB5s|\u03BC\
                        s|ms|s|m|h))+)$')"
                type: object
              protect:
                default: false
                description: 'If true, a pod is rejected when it has a hostPath volume for one of these paths, or for
                  a parent or child of one. Default: false.'
                type: boolean
              resourceName:
                description: 'The extended resource name that pods request. It cannot be changed. Default: hostfit.io/<name>.'
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'write domain/name, such as example.com/radio: a lower-case domain of at most 244 characters,
                    and a name of at most 63 letters, digits, ''-'', ''_'' or ''.'' that starts and ends with a letter
                    or digit'
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                    && self.indexOf('/') <= 244
                - message: 'write a domain of your own, such as example.com: the kubelet refuses kubernetes.io and ''requests.'''
                  rule: '!self.contains(''kubernetes.io/'') && !self.startsWith(''requests.'')'
            required:
            - devices
            type: object
          status:
            default:
              observedGeneration: -1
            description: A summary of the selected nodes' reports.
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
              deviceClassName:
                description: The DeviceClass that claims name. It is absent unless `api` is DRA.
                type: string
              devices:
                description: The number of healthy devices on the ready nodes.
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
              readyNodes:
                description: The number of nodes that have registered the current generation with their kubelet.
                type: integer
              resourceName:
                description: The extended resource name that pods request.
                type: string
              selectedNodes:
                description: The number of nodes that the node selector matches.
                type: integer
              shares:
                description: The total number of shares of the healthy devices.
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: write a name of at most 63 characters, or set spec.resourceName
          rule: has(self.spec.resourceName) || size(self.metadata.name) <= 63
        - message: 'with api: DRA, write a name of at most 242 characters, so that its DeviceClass has one'
          rule: '!has(self.spec.api) || self.spec.api != ''DRA'' || size(self.metadata.name) <= 242'
        - message: 'spec.resourceName is immutable: write the old value, and create another HostPathDevice for the new
            name'
          rule: '(has(self.spec.resourceName) ? self.spec.resourceName : ''hostfit.io/'' + self.metadata.name) == (has(oldSelf.spec.resourceName)
            ? oldSelf.spec.resourceName : ''hostfit.io/'' + self.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
---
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: topologystatuses.hostfit.io
spec:
  group: hostfit.io
  names:
    categories:
    - hostfit
    kind: TopologyStatus
    plural: topologystatuses
    shortNames:
    - ts
    singular: topologystatus
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .status.summary.alignment
      name: Alignment
      type: string
    - jsonPath: .status.summary.zones
      name: Zones
      type: integer
    - jsonPath: .status.summary.freeCPU
      name: Free-CPU
      type: string
    - jsonPath: .status.summary.devices
      name: Devices
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.enabled
      name: Enabled
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Describes one node's NUMA zones (NUMA nodes), devices and kubelet settings. hostfit creates it and
          names it after the node.
        properties:
          apiVersion:
            description: hostfit.io/v1alpha1
            type: string
          kind:
            description: TopologyStatus
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: The node's desired state. hostfit writes it.
            properties:
              disabledReason:
                description: Why the node is disabled.
                type: string
              diskAnswers:
                description: The operator's answers about the disks in status.agent.diskUses, one for each disk.
                items:
                  description: Says whether a disk in the agent's `diskUses` contains another node's volume.
                  properties:
                    hardware:
                      description: The disk's hardware names, as the agent reported them.
                      items:
                        type: string
                      type: array
                    volumeOn:
                      description: The node that has a volume on the disk, if any. The agent then withholds the disk from
                        pods.
                      type: string
                  required:
                  - hardware
                  type: object
                type: array
              enabled:
                default: true
                description: False when the node does not meet its policy's requirements. A disabled node still serves
                  devices and still reports.
                type: boolean
              moreVolumeOrders:
                description: Requests to clone, grow or snapshot volumes, and for CSI volumes. The first release must
                  not see them.
                items:
                  description: A request to create, clone, grow or delete a volume. It stays in the spec until its result
                    is recorded, so it survives restarts.
                  properties:
                    action:
                      description: Create reserves the space and creates the volume. Undo removes a volume that never
                        had a PersistentVolume. Delete removes a volume whose PersistentVolume was released. Clone creates
                        a volume with the data of `source`. Grow reserves the added space and grows the volume. Snapshot
                        creates an instant copy of `source`, which no pod may use.
                      enum:
                      - Create
                      - Undo
                      - Delete
                      - Grow
                      - Clone
                      - Snapshot
                      type: string
                    claim:
                      description: The volume's PersistentVolumeClaim or VolumeSnapshot, as namespace/name.
                      type: string
                    csi:
                      description: True if the volume is for the provisioner csi.hostfit.io.
                      type: boolean
                    disk:
                      description: The ID of the volume's disk.
                      type: string
                    id:
                      description: A unique ID, so that the result of an earlier order is never mistaken for this one's.
                      type: string
                    path:
                      description: The path in the volume's PersistentVolume. The node deletes nothing at any other path.
                      type: string
                    podUID:
                      description: The UID of the pod whose CPUs and devices are reserved together with the volume.
                      type: string
                    published:
                      description: 'True once the volume may contain data: a PersistentVolume may exist for it, or it
                        is a clone that is undone.'
                      type: boolean
                    size:
                      description: The volume's size in bytes.
                      type: integer
                    source:
                      description: The volume that a clone starts from.
                      properties:
                        disk:
                          description: The ID of the volume's disk.
                          type: string
                        size:
                          description: The capacity of the volume's claim, in bytes. The filesystem of a larger clone
                            has yet to be grown.
                          type: integer
                        volume:
                          description: The volume's name.
                          type: string
                      required:
                      - volume
                      - disk
                      - size
                      type: object
                    time:
                      description: When the order was created, in seconds since the Unix epoch.
                      type: integer
                    volume:
                      description: The volume's name.
                      type: string
                  required:
                  - id
                  - action
                  - volume
                  - disk
                  - size
                  - claim
                  - time
                  type: object
                type: array
              policy:
                description: The TopologyPolicy that governs the node, if any.
                type: string
              resources:
                description: The HostPathDevices that the node serves.
                items:
                  description: A HostPathDevice that this node serves. It is copied here so that the agent needs to watch
                    only one object.
                  properties:
                    api:
                      description: 'How pods get the devices. With DevicePlugin, they ask for the extended resource. With
                        DRA, they claim devices of the DeviceClass <name>.hostfit.io, which needs Kubernetes 1.34 and
                        a runtime with CDI. Default: DevicePlugin.'
                      enum:
                      - DevicePlugin
                      - DRA
                      type: string
                    devices:
                      description: Where to look for devices. Each match of each entry is one device, and all are offered
                        under the same resource name.
                      items:
                        description: Where to look for devices, and how a container gets them.
                        properties:
                          containerPath:
                            description: 'The device''s path inside the container. If it ends with a slash, the file''s
                              base name is appended. Default: the path on the node.'
                            maxLength: 1024
                            type: string
                          mountPropagation:
                            description: 'With HostToContainer, the container also sees what the node mounts in the directory
                              later. That needs a runtime with CDI. Default: None.'
                            enum:
                            - None
                            - HostToContainer
                            type: string
                          numaNode:
                            description: The NUMA zone (NUMA node) that the device belongs to. By default a device file's
                              zone is read from sysfs, and other files have none.
                            type: integer
                          owner:
                            description: 'Who owns the device files inside the container, including those of companions.
                              With Node, they have the owner and mode that they have on the node. With Container, they
                              belong to the container''s user, which needs a runtime with CDI. Nothing changes on the
                              node. Default: Node.'
                            enum:
                            - Node
                            - Container
                            type: string
                          path:
                            description: An absolute path or a glob on the node. Each match is one device.
                            maxLength: 1024
                            type: string
                          permissions:
                            description: 'The container''s access to device files: any of r (read), w (write) and m (mknod).
                              Default: rw.'
                            maxLength: 64
                            type: string
                          readOnly:
                            description: 'If true, files and directories are mounted read-only. Default: false.'
                            type: boolean
                          shares:
                            description: 'The number of containers that can use one device at the same time. Each share
                              is one unit of the extended resource. Default: 1.'
                            type: integer
                          type:
                            description: A match is offered only if it has this file type. By default every type is offered.
                            enum:
                            - CharDevice
                            - BlockDevice
                            - Directory
                            - File
                            - Socket
                            - MountPoint
                            type: string
                          usb:
                            description: Selects USB devices by their IDs instead of by a path. Each attached match is
                              one device.
                            properties:
                              port:
                                description: The bus and port as /sys/bus/usb/devices names them, such as 1-1.4. By default
                                  any port matches.
                                maxLength: 64
                                type: string
                              product:
                                description: The product ID, as four hex digits in quotes. Letter case does not matter.
                                maxLength: 16
                                x-kubernetes-int-or-string: true
                              serial:
                                description: The exact serial number, in quotes. By default any serial number matches.
                                maxLength: 256
                                x-kubernetes-int-or-string: true
                              subsystem:
                                description: The container gets the USB device's device files of this subsystem. By default
                                  it gets the raw device file under /dev/bus/usb.
                                enum:
                                - tty
                                - video4linux
                                - input
                                - hidraw
                                - sound
                                type: string
                              vendor:
                                description: The vendor ID, as four hex digits in quotes. Letter case does not matter.
                                maxLength: 16
                                x-kubernetes-int-or-string: true
                            required:
                            - vendor
                            - product
                            type: object
                          with:
                            description: Additional paths, called companions, that a container gets together with the
                              device.
                            items:
                              description: An additional path that a container gets together with the device.
                              properties:
                                containerPath:
                                  description: 'The path inside the container. If it ends with a slash, the file''s base
                                    name is appended. Default: the path on the node.'
                                  maxLength: 1024
                                  type: string
                                match:
                                  description: 'With All, each device comes with every match of this path. With Paired,
                                    the n-th device comes with the n-th match. Default: All.'
                                  enum:
                                  - All
                                  - Paired
                                  type: string
                                optional:
                                  description: 'If true, the device is offered even when this path matches nothing. Default:
                                    false.'
                                  type: boolean
                                path:
                                  description: An absolute path or a glob on the node.
                                  maxLength: 1024
                                  type: string
                                permissions:
                                  description: 'The container''s access to device files: any of r, w and m. Default: the
                                    device''s permissions.'
                                  maxLength: 64
                                  type: string
                                readOnly:
                                  description: 'If true, files and directories are mounted read-only. Default: the device''s
                                    readOnly.'
                                  type: boolean
                              required:
                              - path
                              type: object
                            maxItems: 16
                            type: array
                        type: object
                      maxItems: 128
                      type: array
                    env:
                      additionalProperties:
                        type: string
                      description: Environment variables to set in each container that is allocated a device.
                      maxProperties: 64
                      type: object
                    generation:
                      description: The generation of the HostPathDevice that was copied.
                      type: integer
                    name:
                      description: The HostPathDevice's name.
                      type: string
                    namespaces:
                      description: With DRA, the namespaces whose claims the agent prepares. By default it prepares those
                        of all.
                      items:
                        type: string
                      type: array
                    resourceName:
                      description: The extended resource name that pods request.
                      type: string
                    uid:
                      description: The HostPathDevice's UID.
                      type: string
                  required:
                  - devices
                  - name
                  - uid
                  - generation
                  - resourceName
                  type: object
                type: array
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
                      MountPoint:
                        default: 0
                        description: The weight for disks of MountPoint pools.
                        type: integer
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
                description: The storage pools of the node's TopologyPolicy.
                items:
                  description: A pool of disks. A StorageClass selects it with the parameter `pool`.
                  properties:
                    capacity:
                      description: The capacity that each path of a Directory or File pool offers. The size of the path's
                        filesystem is both the default and the maximum.
                      maxLength: 18
                      pattern: ^[0-9]+([.][0-9]+)?([KMGTP]i|[kMGTP])?$
                      x-kubernetes-int-or-string: true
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
                      maxItems: 64
                      minItems: 1
                      type: array
                  required:
                  - name
                  - type
                  type: object
                type: array
              volumeOrders:
                description: Requests to create or delete volumes. The scheduler writes this field and `moreVolumeOrders`,
                  and the operator writes the rest of the spec.
                items:
                  description: A request to create, clone, grow or delete a volume. It stays in the spec until its result
                    is recorded, so it survives restarts.
                  properties:
                    action:
                      description: Create reserves the space and creates the volume. Undo removes a volume that never
                        had a PersistentVolume. Delete removes a volume whose PersistentVolume was released. Clone creates
                        a volume with the data of `source`. Grow reserves the added space and grows the volume. Snapshot
                        creates an instant copy of `source`, which no pod may use.
                      enum:
                      - Create
                      - Undo
                      - Delete
                      - Grow
                      - Clone
                      - Snapshot
                      type: string
                    claim:
                      description: The volume's PersistentVolumeClaim or VolumeSnapshot, as namespace/name.
                      type: string
                    csi:
                      description: True if the volume is for the provisioner csi.hostfit.io.
                      type: boolean
                    disk:
                      description: The ID of the volume's disk.
                      type: string
                    id:
                      description: A unique ID, so that the result of an earlier order is never mistaken for this one's.
                      type: string
                    path:
                      description: The path in the volume's PersistentVolume. The node deletes nothing at any other path.
                      type: string
                    podUID:
                      description: The UID of the pod whose CPUs and devices are reserved together with the volume.
                      type: string
                    published:
                      description: 'True once the volume may contain data: a PersistentVolume may exist for it, or it
                        is a clone that is undone.'
                      type: boolean
                    size:
                      description: The volume's size in bytes.
                      type: integer
                    source:
                      description: The volume that a clone starts from.
                      properties:
                        disk:
                          description: The ID of the volume's disk.
                          type: string
                        size:
                          description: The capacity of the volume's claim, in bytes. The filesystem of a larger clone
                            has yet to be grown.
                          type: integer
                        volume:
                          description: The volume's name.
                          type: string
                      required:
                      - volume
                      - disk
                      - size
                      type: object
                    time:
                      description: When the order was created, in seconds since the Unix epoch.
                      type: integer
                    volume:
                      description: The volume's name.
                      type: string
                  required:
                  - id
                  - action
                  - volume
                  - disk
                  - size
                  - claim
                  - time
                  type: object
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: The node's report. The operator writes the conditions, because an agent that is down cannot.
            properties:
              agent:
                description: The agent that wrote the report.
                properties:
                  abridged:
                    description: True if the lists under `resources` were shortened to keep the report within its size
                      limit. The counts are still complete.
                    type: boolean
                  closing:
                    description: Resources that accept no new pods, because the agent is about to change or withdraw them.
                    properties:
                      id:
                        description: A unique ID. The scheduler copies it to status.drained once no pod for these resources
                          is in flight.
                        type: string
                      resources:
                        description: The extended resource names.
                        items:
                          type: string
                        type: array
                    required:
                    - id
                    - resources
                    type: object
                  diskUses:
                    description: The disks that this node's HostPathDevices use, which other nodes' pools must leave alone.
                      At most 128 are listed, starting with those that are allocated to pods.
                    items:
                      description: A disk that a HostPathDevice offers or a pod holds, and that another node might also
                        reach.
                      properties:
                        hardware:
                          description: The hardware names by which another node would recognise the same disk.
                          items:
                            type: string
                          type: array
                        resourceName:
                          description: The extended resource name that pods request.
                          type: string
                      required:
                      - hardware
                      - resourceName
                      type: object
                    type: array
                  dra:
                    description: True while the agent serves DRA, or the kubelet has claims of it. The node then keeps
                      its agent even if nothing selects it, because those claims' pods cannot end without one.
                    type: boolean
                  podUID:
                    description: The UID of the agent's pod. The report is current only while this pod is Ready.
                    type: string
                  problem:
                    description: Why the report is incomplete.
                    type: string
                  reason:
                    description: 'The reason code for `problem`: PodResourcesUnreachable, KubeletStarting, CheckpointUnreadable
                      or ReportRefused.'
                    type: string
                  version:
                    description: The agent's version.
                    type: string
                required:
                - podUID
                - version
                type: object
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
                description: The devices of all vendors that belong to no NUMA zone, or to several.
                items:
                  description: Devices that belong to no NUMA zone, or to several.
                  properties:
                    allocatable:
                      description: The amount that the kubelet can allocate to pods. It is absent if unknown, and for
                        memory that the kubelet does not pin to zones.
                      type: integer
                    capacity:
                      description: The amount that the hardware has. Another vendor's unhealthy devices are counted only
                        while they are in use.
                      type: integer
                    free:
                      description: The allocatable amount that is not allocated. It is absent if unknown, and for memory
                        that the kubelet does not pin to zones.
                      type: integer
                    name:
                      description: The resource's name.
                      type: string
                    zones:
                      description: The zones that each of these devices belongs to.
                      items:
                        type: integer
                      type: array
                  required:
                  - capacity
                  - name
                  type: object
                type: array
              drained:
                description: The latest status.agent.closing.id for which the scheduler has no pod in flight. The scheduler
                  writes this field.
                type: string
              kubelet:
                description: The kubelet's settings that decide which pods it admits. An absent field is unknown.
                properties:
                  cpuManagerPolicy:
                    description: Whether containers can be allocated exclusive CPUs (static) or not (none).
                    type: string
                  cpuManagerPolicyOptions:
                    additionalProperties:
                      type: string
                    description: The options of the CPU Manager policy, such as full-pcpus-only.
                    type: object
                  featureGates:
                    additionalProperties:
                      type: boolean
                    description: The feature gates that affect admission and are set explicitly. All others have the default
                      of the kubelet's version.
                    type: object
                  memoryManagerPolicy:
                    description: Whether the memory of Guaranteed pods is pinned to zones (Static) or not (None).
                    type: string
                  problem:
                    description: Why some settings are unknown.
                    type: string
                  reservedSystemCPUs:
                    description: The CPUs that are reserved for the system, such as 0-1,8. If it is empty, the kubelet
                      may still reserve a number of CPUs without naming them.
                    type: string
                  source:
                    default: unknown
                    description: 'Where the agent read the settings: from the kubelet''s /configz endpoint, or from its
                      command line and files.'
                    enum:
                    - configz
                    - files
                    - unknown
                    type: string
                  topologyManagerPolicy:
                    description: 'How strictly resources must share a NUMA zone: none, best-effort, restricted or single-numa-node.'
                    type: string
                  topologyManagerPolicyOptions:
                    additionalProperties:
                      type: string
                    description: The options of the Topology Manager policy, such as prefer-closest-numa-nodes.
                    type: object
                  topologyManagerScope:
                    description: Whether the kubelet aligns each container separately (container) or the whole pod together
                      (pod).
                    type: string
                  version:
                    description: The kubelet's version, as the agent last read it in the Node.
                    type: string
                type: object
              observedGeneration:
                default: -1
                description: The generation that the operator last acted on. It is -1 until the operator has seen the
                  resource.
                type: integer
              pods:
                description: The pods whose allocations this report includes. A pod that is bound to the node but not
                  listed here is still in flight.
                items:
                  description: A pod that the kubelet has admitted and that has not finished.
                  properties:
                    cpus:
                      description: The pod's exclusive CPUs, including those that remain allocated from its init containers.
                      type: string
                    devices:
                      description: The devices that are allocated to the pod.
                      items:
                        description: An amount of one resource that is allocated from one set of NUMA zones.
                        properties:
                          amount:
                            description: The amount, in bytes of memory or as a number of healthy devices.
                            type: integer
                          name:
                            description: The resource's name.
                            type: string
                          zones:
                            description: The zones that the amount comes from. The list is empty for devices that belong
                              to no zone.
                            items:
                              type: integer
                            type: array
                        required:
                        - name
                        - amount
                        type: object
                      type: array
                    memory:
                      description: The pod's pinned memory and hugepages.
                      items:
                        description: An amount of one resource that is allocated from one set of NUMA zones.
                        properties:
                          amount:
                            description: The amount, in bytes of memory or as a number of healthy devices.
                            type: integer
                          name:
                            description: The resource's name.
                            type: string
                          zones:
                            description: The zones that the amount comes from. The list is empty for devices that belong
                              to no zone.
                            items:
                              type: integer
                            type: array
                        required:
                        - name
                        - amount
                        type: object
                      type: array
                    name:
                      description: The pod's name.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    uid:
                      description: The pod's UID. It is absent for a pod that only the kubelet knows about.
                      type: string
                  required:
                  - namespace
                  - name
                  type: object
                type: array
              resources:
                description: What the agent found on the node for each HostPathDevice.
                items:
                  description: The state of one HostPathDevice on this node.
                  properties:
                    devices:
                      description: The first 32 devices, starting with the unhealthy ones.
                      items:
                        description: One device that the agent found.
                        properties:
                          group:
                            description: The ID of the group that owns the file.
                            type: integer
                          groups:
                            description: The IDs of the groups that own the device files which a holder gets, including
                              members and companions. It is absent if `group` is the only one.
                            items:
                              type: integer
                            type: array
                          healthy:
                            description: Whether the device can be allocated to pods.
                            type: boolean
                          holderCount:
                            description: The number of pods that have been allocated the device.
                            type: integer
                          holders:
                            description: The first eight pods that have been allocated the device, as namespace/name.
                            items:
                              type: string
                            type: array
                          id:
                            description: The device's stable ID. The kubelet knows its shares as <id>-0, <id>-1 and so
                              on.
                            type: string
                          mode:
                            description: The file's permission bits, in octal.
                            type: string
                          numaNode:
                            description: The device's NUMA zone.
                            type: integer
                          path:
                            description: The matched path on the node.
                            type: string
                          problem:
                            description: Why the device is unhealthy.
                            type: string
                          reason:
                            description: The reason code for `problem`. It is IsVolume if the device overlaps a volume,
                              HeldElsewhere if a pod holds the device under another name, and CDIUnavailable if the device
                              needs CDI and the runtime lacks it. Other problems have no code.
                            type: string
                          shares:
                            description: The number of containers that can use the device at the same time.
                            type: integer
                          usb:
                            description: The device's USB IDs, port and serial number.
                            type: string
                        required:
                        - id
                        - path
                        - healthy
                        - shares
                        type: object
                      type: array
                    error:
                      description: Why the resource is not registered.
                      type: string
                    errorReason:
                      description: 'The reason code for `error`: RegistrationRefused, KubeletUnreachable, DriverNotRegistered
                        or SlicesRefused.'
                      type: string
                    freeShares:
                      description: The number of those shares that are not allocated to a container. It is absent if unknown.
                      type: integer
                    healthyDevices:
                      description: The number of healthy devices.
                      type: integer
                    lostHolders:
                      description: The pods whose device is absent or unhealthy, or has been replugged since their container
                        started.
                      items:
                        description: A pod whose device is absent or unhealthy, or has been replugged since its container
                          started.
                        properties:
                          device:
                            description: The device's last known path, or its ID if no path is known.
                            type: string
                          name:
                            description: The pod's name.
                            type: string
                          namespace:
                            description: The pod's namespace.
                            type: string
                          problem:
                            description: What happened to the device.
                            type: string
                          reason:
                            description: It is Replugged if the device is back, so that a restart of the container is
                              all that is needed.
                            type: string
                          uid:
                            description: The pod's UID.
                            type: string
                        required:
                        - namespace
                        - name
                        - uid
                        - device
                        - problem
                        type: object
                      type: array
                    name:
                      description: The HostPathDevice's name.
                      type: string
                    observedGeneration:
                      description: The generation of the HostPathDevice that the agent serves.
                      type: integer
                    refused:
                      description: The limit that the matches exceed, if any. Matches beyond the limit are not offered.
                      type: string
                    registered:
                      description: Whether the kubelet is receiving the device list. With DRA, whether it knows the driver
                        and the slices exist.
                      type: boolean
                    resourceName:
                      description: The extended resource name that pods request.
                      type: string
                    shares:
                      description: The total number of shares of the healthy devices.
                      type: integer
                    uid:
                      description: The HostPathDevice's UID.
                      type: string
                    unavailable:
                      description: Why none of the devices can be allocated at the moment, although they exist.
                      type: string
                    unmatched:
                      description: The first 16 reasons why an entry or a match did not result in a device.
                      items:
                        type: string
                      type: array
                    warnings:
                      description: The first 16 warnings.
                      items:
                        description: A warning about a setting that hostfit applies as written, but that is probably a
                          mistake.
                        properties:
                          message:
                            description: What the agent found, and how to fix it.
                            type: string
                          reason:
                            description: 'The reason code: DeviceOverlap, FieldHasNoEffect or CDIUnavailable.'
                            type: string
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                  required:
                  - name
                  - uid
                  - observedGeneration
                  - resourceName
                  - registered
                  type: object
                type: array
              storage:
                description: The node's disks and volumes. The node's disks pod writes this field.
                properties:
                  csiInUse:
                    description: Whether a pod has a CSI volume. The node then keeps its disks pod even without a pool,
                      to unmount it.
                    type: boolean
                  disks:
                    description: The disks of all pools.
                    items:
                      description: One path, volume group or block device of a pool.
                      properties:
                        devices:
                          description: The major:minor numbers of the disk's own block device, or of the block devices
                            directly under it.
                          items:
                            type: string
                          type: array
                        free:
                          description: The capacity that no volume takes, in bytes. It never exceeds the space that is
                            really free. Each volume counts with at least its full size.
                          type: integer
                        hardware:
                          description: The hardware names by which another node would recognise the same disk. The list
                            is empty if they are unknown.
                          items:
                            type: string
                          type: array
                        healthy:
                          description: Whether new volumes can be created on the disk, provided that it has enough free
                            space.
                          type: boolean
                        id:
                          description: A stable ID that does not depend on the kernel's name for the disk. It is absent
                            if the disk cannot be found.
                          type: string
                        mediaType:
                          description: Whether the disk is an ssd or an hdd. It is absent if unknown.
                          enum:
                          - ssd
                          - hdd
                          type: string
                        path:
                          description: The path, or the volume group's name.
                          type: string
                        pool:
                          description: The pool's name.
                          type: string
                        problem:
                          description: Why the disk accepts no new volumes.
                          type: string
                        reason:
                          description: 'The reason code for `problem`: Full, Yielded (a HostPathDevice uses the disk),
                            Absent, NoMatch, NotMountPoint, HasSignature, HasPartitions, ThinPoolFull, Cordoned or Removed
                            (from its pool). Other problems have no code.'
                          type: string
                        size:
                          description: The capacity that the disk offers for volumes, in bytes.
                          type: integer
                        thinPool:
                          description: An LVM thin pool, and how full it is.
                          properties:
                            dataPercent:
                              description: The percentage of its data space that is in use. It is absent while the thin
                                pool is inactive.
                              type: integer
                            metadataPercent:
                              description: The percentage of its metadata space that is in use.
                              type: integer
                            name:
                              description: The thin pool's name.
                              type: string
                          required:
                          - name
                          type: object
                        type:
                          description: The pool's type.
                          enum:
                          - Directory
                          - LVM
                          - MountPoint
                          - Device
                          - File
                          type: string
                        unit:
                          description: A volume's size is rounded up to a multiple of this many bytes.
                          type: integer
                        used:
                          description: The bytes that the disk really holds. It is absent until measured, and small changes
                            are left out.
                          type: integer
                        zone:
                          description: The disk's NUMA zone, if it has one.
                          type: integer
                      required:
                      - pool
                      - type
                      - path
                      - healthy
                      type: object
                    type: array
                  podUID:
                    description: The UID of the disks pod. The report is current only while this pod is Ready.
                    type: string
                  poolsDigest:
                    description: A hash of the storage pools that this report is about.
                    type: string
                  results:
                    description: The results of the volume orders that are still in the spec.
                    items:
                      description: The result of a volume order. The disks and volumes in the same report already show
                        its effect.
                      properties:
                        error:
                          description: Why the order failed. The node retries a failed deletion or growth, but not a failed
                            creation or clone.
                          type: string
                        id:
                          description: The volume order's ID.
                          type: string
                      required:
                      - id
                      type: object
                    type: array
                  volumes:
                    description: The volumes on the disks, including those that have no PersistentVolume.
                    items:
                      description: A volume that hostfit created on a disk.
                      properties:
                        claim:
                          description: The PersistentVolumeClaim or VolumeSnapshot that the volume was created for, as
                            namespace/name.
                          type: string
                        cloning:
                          description: 'Why a clone is not complete yet: Copying, or SourceInUse while it waits for its
                            source''s pods to stop.'
                          type: string
                        disk:
                          description: The ID of the volume's disk.
                          type: string
                        madeOn:
                          description: The node that created the volume, if it was not this node.
                          type: string
                        name:
                          description: The volume's name. Its PersistentVolume has the same name.
                          type: string
                        path:
                          description: The volume's directory or block device on the node.
                          type: string
                        problem:
                          description: Why pods cannot use the volume.
                          type: string
                        size:
                          description: The volume's size in bytes.
                          type: integer
                        takenAt:
                          description: When a snapshot was taken, in nanoseconds since the Unix epoch.
                          type: integer
                        used:
                          description: The bytes that the volume really holds. It is absent if unknown, and small changes
                            are left out.
                          type: integer
                      required:
                      - name
                      - disk
                      - path
                      - size
                      - claim
                      type: object
                    type: array
                required:
                - podUID
                - poolsDigest
                type: object
              summary:
                description: The columns of `kubectl get topologystatus`.
                properties:
                  alignment:
                    description: The kubelet's Topology Manager policy, or unknown.
                    type: string
                  devices:
                    description: The free and total shares of all HostPathDevices.
                    type: string
                  freeCPU:
                    description: The free and allocatable exclusive CPUs of each NUMA zone.
                    type: string
                  zones:
                    description: The number of NUMA zones.
                    type: integer
                required:
                - alignment
                - zones
                - freeCPU
                - devices
                type: object
              unmodelled:
                description: Kubelet settings that change admission in ways that hostfit cannot predict.
                items:
                  type: string
                type: array
              zones:
                description: The node's NUMA zones.
                items:
                  description: One NUMA zone. Linux calls it a NUMA node.
                  properties:
                    cpus:
                      description: The zone's exclusive CPUs. They are allocatable only if the kubelet's CPU Manager policy
                        is static.
                      properties:
                        allocatable:
                          description: The amount that the kubelet can allocate to pods. It is absent if unknown, and
                            for memory that the kubelet does not pin to zones.
                          type: integer
                        capacity:
                          description: The amount that the hardware has. Another vendor's unhealthy devices are counted
                            only while they are in use.
                          type: integer
                        free:
                          description: The allocatable amount that is not allocated. It is absent if unknown, and for
                            memory that the kubelet does not pin to zones.
                          type: integer
                        freeCPUs:
                          description: The free CPUs, such as 1-7,9.
                          type: string
                        reservedCPUs:
                          description: The CPUs that are not allocatable, such as 0,8.
                          type: string
                        sockets:
                          description: The zone's cores, grouped by CPU package.
                          items:
                            description: The zone's cores in one CPU package.
                            properties:
                              cores:
                                description: The CPUs of each core, such as 0,8.
                                items:
                                  type: string
                                type: array
                              id:
                                description: The CPU package's ID.
                                type: integer
                            required:
                            - id
                            - cores
                            type: object
                          type: array
                        uncoreCaches:
                          description: The zone's CPUs, grouped by last-level cache.
                          items:
                            description: The zone's CPUs that share one last-level cache.
                            properties:
                              cpus:
                                description: The CPUs, such as 0-3,8-11.
                                type: string
                              id:
                                description: The ID that the kubelet gives the cache. It is the CPU package's ID if the
                                  whole zone shares one cache.
                                type: integer
                            required:
                            - id
                            - cpus
                            type: object
                          type: array
                      required:
                      - capacity
                      type: object
                    devices:
                      description: The devices of all vendors that belong to this zone only.
                      items:
                        properties:
                          allocatable:
                            description: The amount that the kubelet can allocate to pods. It is absent if unknown, and
                              for memory that the kubelet does not pin to zones.
                            type: integer
                          capacity:
                            description: The amount that the hardware has. Another vendor's unhealthy devices are counted
                              only while they are in use.
                            type: integer
                          free:
                            description: The allocatable amount that is not allocated. It is absent if unknown, and for
                              memory that the kubelet does not pin to zones.
                            type: integer
                          name:
                            description: The resource's name.
                            type: string
                        required:
                        - capacity
                        - name
                        type: object
                      type: array
                    distances:
                      description: The distance to each zone.
                      items:
                        description: The distance to a NUMA zone's memory.
                        properties:
                          value:
                            description: The relative distance that the firmware reports. Local memory has the distance
                              10.
                            type: integer
                          zone:
                            description: The ID of that zone.
                            type: integer
                        required:
                        - zone
                        - value
                        type: object
                      type: array
                    id:
                      description: The kernel's ID of the zone.
                      type: integer
                    memory:
                      description: The zone's memory and its hugepages of each size, in bytes. The capacity of memory
                        includes the hugepages.
                      items:
                        properties:
                          allocatable:
                            description: The amount that the kubelet can allocate to pods. It is absent if unknown, and
                              for memory that the kubelet does not pin to zones.
                            type: integer
                          capacity:
                            description: The amount that the hardware has. Another vendor's unhealthy devices are counted
                              only while they are in use.
                            type: integer
                          free:
                            description: The allocatable amount that is not allocated. It is absent if unknown, and for
                              memory that the kubelet does not pin to zones.
                            type: integer
                          name:
                            description: The resource's name.
                            type: string
                        required:
                        - capacity
                        - name
                        type: object
                      type: array
                    memoryGroup:
                      description: The zones whose memory the kubelet has allocated as one group with this zone's. The
                        list is empty if none of this zone's memory is allocated.
                      items:
                        type: integer
                      type: array
                  required:
                  - id
                  - cpus
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
