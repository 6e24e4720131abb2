# Generated from hostfit.api by `make generate`. Do not edit.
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
