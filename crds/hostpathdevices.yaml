# Generated from hostfit.api by `make generate`. Do not edit.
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
