# Prometheus alert rules. They need the labels that podmonitor.yaml adds.
groups:
  - name: hostfit
    rules:
      - alert: HostfitOperatorAbsent
        expr: absent(up{job="hostfit", component="operator"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No hostfit operator is up."
          description: >-
            Changes to hostfit's resources take no effect, and failed agents go unnoticed. Check the Deployment hostfit-operator.
      - alert: HostfitNoLeader
        expr: max(hostfit_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the operator is the leader."
          description: The operator's logs say why it cannot sync its caches or acquire the Lease hostfit-operator.
      - alert: HostfitPodDown
        expr: up{job="hostfit"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} on {{ $labels.node }} cannot be scraped."
          description: Check the pod and its node.
      - alert: HostfitWatchStale
        expr: max by (pod, kind) (hostfit_watch_silent_seconds) > 120
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has had no response to its {{ $labels.kind }} watch for over two minutes."
          description: The pod is working from a stale cache. Its log has the cause.
      - alert: HostfitApiErrors
        expr: >-
          sum by (component) (rate(hostfit_api_requests_total{code=~"0|401|403|5.."}[5m]))
          / sum by (component) (rate(hostfit_api_requests_total[5m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 20% of the {{ $labels.component }}'s API requests fail."
          description: Check the API server. If the status code is 403, check hostfit's RBAC roles.
      - alert: HostfitReconcileFailing
        expr: max by (pod, queue) (hostfit_queue_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A reconcile in the queue {{ $labels.queue }} of {{ $labels.pod }} keeps failing."
          description: The pod's log names the object and the cause.
      - alert: HostfitResourceNotReady
        expr: max by (kind) (hostfit_resources{kind!="TopologyStatus", condition="Ready", status!="True"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} is not Ready."
          description: Its Ready condition says why.
      - alert: HostfitNodeNotReady
        expr: max(hostfit_nodes{state="unready"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A node is up, but its agent or disks pod is not Ready."
          description: The conditions of the node's TopologyStatus say why.
      - alert: HostfitResourceNotRegistered
        expr: min by (node, resource) (hostfit_resource_registered) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The kubelet of {{ $labels.node }} is not receiving the device list of {{ $labels.resource }}."
          description: >-
            No new pod on that node can get the resource. Check the kubelet, and status.resources of the node's TopologyStatus.
      - alert: HostfitDeviceUnhealthy
        expr: max by (node, resource) (hostfit_devices{health="unhealthy"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A device of {{ $labels.resource }} on {{ $labels.node }} is unhealthy."
          description: See status.resources of the node's TopologyStatus for the device and its problem.
      - alert: HostfitDeviceLost
        expr: max by (node, resource) (hostfit_lost_device_holders) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A pod on {{ $labels.node }} has lost its {{ $labels.resource }} device."
          description: Restore the device or delete the pod. The HostPathDevice's onLoss can evict such pods for you.
      - alert: HostfitKubeletRejectsPods
        expr: sum by (reason) (increase(hostfit_kubelet_rejections_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A kubelet has rejected a pod of the scheduler hostfit with {{ $labels.reason }}."
          description: >-
            Check the pod's Events, and whether another scheduler has put pods that need NUMA alignment on its node.
      - alert: HostfitDiskUnhealthy
        expr: >-
          min by (node, pool, disk) (hostfit_disk_healthy) == 0
          unless max by (node, pool, disk) (hostfit_disk_cordoned) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk {{ $labels.disk }} of the pool {{ $labels.pool }} on {{ $labels.node }} is unhealthy."
          description: It gets no new volumes. See status.storage of the node's TopologyStatus for the cause.
      - alert: HostfitPoolAlmostFull
        expr: sum by (pool) (hostfit_disk_free_bytes) / sum by (pool) (hostfit_disk_size_bytes) < 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Over 90% of the capacity of the pool {{ $labels.pool }} is in use."
          description: Add disks to the pool, or delete PersistentVolumeClaims.
      - alert: HostfitThinPoolAlmostFull
        expr: >-
          max by (node, pool, disk, part) (hostfit_thin_pool_used_ratio{part="data"}) >= 0.9
          or max by (node, pool, disk, part) (hostfit_thin_pool_used_ratio{part="metadata"}) >= 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.part }} space of the thin pool in {{ $labels.disk }} on {{ $labels.node }} is nearly full."
          description: It takes no new volumes, and its volumes fail once it is full. Extend it with lvextend.
      - alert: HostfitVolumeOverrun
        expr: >-
          max by (node, claim, volume) (hostfit_volume_used_bytes)
          > max by (node, claim, volume) (hostfit_volume_size_bytes)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The claim {{ $labels.claim }} on {{ $labels.node }} holds more than it asked for."
          description: It takes space from the other volumes on its disk. Delete some of its data, or raise its request.
      - alert: HostfitVolumeOrderFailing
        expr: max by (node) (hostfit_volume_orders_failed) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} cannot create, grow or delete a volume."
          description: See status.storage.results of the node's TopologyStatus for the error.
      - alert: HostfitClaimStranded
        expr: max by (reason) (hostfit_claims_stranded) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The volume of a PersistentVolumeClaim is unavailable: {{ $labels.reason }}."
          description: Run kubectl hostfit doctor to see the claim and how to fix it.
      - alert: HostfitVolumeFailedDelete
        expr: max(hostfit_volumes_failed_delete) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A released volume cannot be deleted, so it keeps its data and its space.
          description: Run kubectl hostfit doctor to see the PersistentVolume and the cause.
      - alert: HostfitTargetUnreachable
        expr: max by (target) (hostfit_target_reachable) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The target cluster {{ $labels.target }} cannot be reached."
          description: The ClusterTarget's Reachable condition says why.
