# Every field that a user can write. It shows the spellings, and is not meant to be applied as it is.
apiVersion: hostfit.io/v1alpha1
kind: HostPathDevice
metadata:
  name: studio
spec:
  api: DevicePlugin
  resourceName: example.com/studio
  nodeSelector:
    matchLabels: {example.com/site: studio}
    matchExpressions:
      - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
  devices:
    - path: /dev/video*
      containerPath: /dev/cameras/
      permissions: rw
      shares: 2
    - usb: {vendor: "0403", product: "6001", serial: "0042", port: "2-1.3", subsystem: tty}
      containerPath: /dev/lights
      owner: Container
    - path: /dev/snd/pcmC*D0p
      with:
        - {path: /dev/snd/controlC*, match: Paired, permissions: rw}
        - {path: /etc/asound.conf, match: All, optional: true, containerPath: /etc/asound.conf, readOnly: true}
    - path: /mnt/footage
      type: MountPoint
      readOnly: true
      mountPropagation: HostToContainer
      numaNode: 0
      shares: 20
  env: {STUDIO: north}
  protect: true
  namespaces: [media]
  onLoss: {action: Evict, after: 1m}
---
apiVersion: hostfit.io/v1alpha1
kind: TopologyPolicy
metadata:
  name: editing
spec:
  nodeSelector:
    matchLabels: {example.com/role: editing}
    matchExpressions:
      - {key: example.com/spot, operator: NotIn, values: ["true"]}
  priority: 10
  driver: topology-manager
  require:
    topologyManagerPolicies: [restricted, single-numa-node]
    minZones: 2
  scheduling:
    strategy: MostAllocated
    storageStrategy: Binpack
    nodeAntiAffinity: {MountPoint: 4, Device: 8}
    zonePreemption: false
    adoptPods:
      namespaceSelector:
        matchLabels: {example.com/numa: "true"}
        matchExpressions: [{key: example.com/stage, operator: NotIn, values: [test]}]
      podSelector:
        matchLabels: {example.com/tier: data}
        matchExpressions: [{key: app, operator: In, values: [db]}]
  storagePools:
    - {name: cache, type: Directory, paths: [/mnt/cache], capacity: 200Gi, requireMountPoint: true}
    - {name: projects, type: LVM, volumeGroups: [projects]}
    - {name: thin, type: LVM, volumeGroups: [builds], thinPool: pool0, overprovisionRatio: 2}
    - name: sized
      type: File
      paths: [/mnt/ssd1, /mnt/ssd2]
      cordoned: [{node: worker-3, path: /mnt/ssd1}]
    - {name: archive, type: MountPoint, paths: ["/mnt/archive/*"]}
    - {name: raw, type: Device, paths: ["/dev/disk/by-id/nvme-*"], nodeLocal: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: projects
provisioner: hostfit.io/local
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Retain
parameters: {pool: projects, mediaType: ssd, fsType: xfs}
---
apiVersion: hostfit.io/v1alpha1
kind: ClusterTarget
metadata:
  name: farm
spec:
  kubeconfigSecret: {name: farm, key: config}
  namespaces: [media]
  priority: 5
  burstAfter: 30s
  onUnreachable: {action: Fail, after: 10m}
  serviceAccounts:
    - {namespace: media, name: encoder, remoteName: guest-encoder}
  podNetwork: Shared
  nodeAddressType: InternalIP
