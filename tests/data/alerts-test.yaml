# For `promtool test rules`: each alert fires on a fault, and is quiet on a sound cluster.
rule_files: [../../monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hostfit", component="operator"}', values: 0x40}
    alert_rule_test:
      - alertname: HostfitOperatorAbsent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No hostfit operator is up.
              description: >-
                Changes to hostfit's resources take no effect, and failed agents go unnoticed. Check the Deployment hostfit-operator.
  - interval: 1m
    input_series:
      - {series: 'up{job="hostfit", component="operator"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitOperatorAbsent, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'up{job="hostfit", pod="p", node="n"}', values: 0x40}
    alert_rule_test:
      - alertname: HostfitPodDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: hostfit, pod: p, node: n}
            exp_annotations:
              summary: p on n cannot be scraped.
              description: Check the pod and its node.
  - interval: 1m
    input_series:
      - {series: 'up{job="hostfit", pod="p", node="n"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitPodDown, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_watch_silent_seconds{pod="p", kind="Node"}', values: 0+60x40}
    alert_rule_test:
      - alertname: HostfitWatchStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, pod: p, kind: Node}
            exp_annotations:
              summary: p has had no response to its Node watch for over two minutes.
              description: The pod is working from a stale cache. Its log has the cause.
  - interval: 1m
    input_series:
      - {series: 'hostfit_watch_silent_seconds{pod="p", kind="Node"}', values: 59x40}
    alert_rule_test: [{alertname: HostfitWatchStale, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_api_requests_total{component="agent", code="200"}', values: 0+10x40}
      - {series: 'hostfit_api_requests_total{component="agent", code="404"}', values: 0+10x40}
      - {series: 'hostfit_api_requests_total{component="agent", code="503"}', values: 0+10x40}
    alert_rule_test:
      - alertname: HostfitApiErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, component: agent}
            exp_annotations:
              summary: Over 20% of the agent's API requests fail.
              description: Check the API server. If the status code is 403, check hostfit's RBAC roles.
  - interval: 1m
    input_series:
      - {series: 'hostfit_api_requests_total{component="agent", code="200"}', values: 0+10x40}
      - {series: 'hostfit_api_requests_total{component="agent", code="404"}', values: 0+10x40}
      - {series: 'hostfit_api_requests_total{component="agent", code="503"}', values: 0+1x40}
    alert_rule_test: [{alertname: HostfitApiErrors, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_queue_failing{pod="p", queue="node"}', values: 1x40}
    alert_rule_test:
      - alertname: HostfitReconcileFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, pod: p, queue: node}
            exp_annotations:
              summary: A reconcile in the queue node of p keeps failing.
              description: The pod's log names the object and the cause.
  - interval: 1m
    input_series:
      - {series: 'hostfit_queue_failing{pod="p", queue="node"}', values: 0x25 1x15}
    alert_rule_test: [{alertname: HostfitReconcileFailing, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_resources{kind="HostPathDevice", condition="Ready", status="False"}', values: 1x40}
      - {series: 'hostfit_resources{kind="TopologyStatus", condition="Ready", status="False"}', values: 1x40}
    alert_rule_test:
      - alertname: HostfitResourceNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, kind: HostPathDevice}
            exp_annotations:
              summary: A HostPathDevice is not Ready.
              description: Its Ready condition says why.
  - interval: 1m
    input_series:
      - {series: 'hostfit_resources{kind="HostPathDevice", condition="Ready", status="False"}', values: 0x40}
      - {series: 'hostfit_resources{kind="TopologyStatus", condition="Ready", status="False"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitResourceNotReady, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_nodes{state="unready"}', values: 1x40}
      - {series: 'hostfit_nodes{state="disabled"}', values: 1x40}
    alert_rule_test:
      - alertname: HostfitNodeNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A node is up, but its agent or disks pod is not Ready.
              description: The conditions of the node's TopologyStatus say why.
  - interval: 1m
    input_series:
      - {series: 'hostfit_nodes{state="unready"}', values: 0x40}
      - {series: 'hostfit_nodes{state="disabled"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitNodeNotReady, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_resource_registered{node="n", resource="r"}', values: 0x40}
    alert_rule_test:
      - alertname: HostfitResourceNotRegistered
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: n, resource: r}
            exp_annotations:
              summary: The kubelet of n is not receiving the device list of r.
              description: >-
                No new pod on that node can get the resource. Check the kubelet, and status.resources of the node's TopologyStatus.
  - interval: 1m
    input_series:
      - {series: 'hostfit_resource_registered{node="n", resource="r"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitResourceNotRegistered, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_devices{node="n", resource="r", health="unhealthy"}', values: 1x40}
      - {series: 'hostfit_devices{node="n", resource="r", health="healthy"}', values: 1x40}
    alert_rule_test:
      - alertname: HostfitDeviceUnhealthy
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: n, resource: r}
            exp_annotations:
              summary: A device of r on n is unhealthy.
              description: See status.resources of the node's TopologyStatus for the device and its problem.
  - interval: 1m
    input_series:
      - {series: 'hostfit_devices{node="n", resource="r", health="unhealthy"}', values: 0x40}
      - {series: 'hostfit_devices{node="n", resource="r", health="healthy"}', values: 2x40}
    alert_rule_test: [{alertname: HostfitDeviceUnhealthy, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_lost_device_holders{node="n", resource="r"}', values: 1x40}
    alert_rule_test:
      - alertname: HostfitDeviceLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: n, resource: r}
            exp_annotations:
              summary: A pod on n has lost its r device.
              description: Restore the device or delete the pod. The HostPathDevice's onLoss can evict such pods for you.
  - interval: 1m
    input_series:
      - {series: 'hostfit_lost_device_holders{node="n", resource="r"}', values: 0x40}
    alert_rule_test: [{alertname: HostfitDeviceLost, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_kubelet_rejections_total{reason="TopologyAffinityError"}', values: 0x25 1x15}
    alert_rule_test:
      - alertname: HostfitKubeletRejectsPods
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, reason: TopologyAffinityError}
            exp_annotations:
              summary: A kubelet has rejected a pod of the scheduler hostfit with TopologyAffinityError.
              description: >-
                Check the pod's Events, and whether another scheduler has put pods that need NUMA alignment on its node.
  - interval: 1m
    input_series:
      - {series: 'hostfit_kubelet_rejections_total{reason="TopologyAffinityError"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitKubeletRejectsPods, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_disk_healthy{node="n", pool="ssd", disk="/mnt/a"}', values: 0x40}
    alert_rule_test:
      - alertname: HostfitDiskUnhealthy
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: n, pool: ssd, disk: /mnt/a}
            exp_annotations:
              summary: The disk /mnt/a of the pool ssd on n is unhealthy.
              description: It gets no new volumes. See status.storage of the node's TopologyStatus for the cause.
  - interval: 1m
    input_series:
      - {series: 'hostfit_disk_healthy{node="n", pool="ssd", disk="/mnt/a"}', values: 1x40}
      - {series: 'hostfit_disk_healthy{node="n", pool="ssd", disk="/mnt/b"}', values: 0x40}
      - {series: 'hostfit_disk_cordoned{node="n", pool="ssd", disk="/mnt/b"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitDiskUnhealthy, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_thin_pool_used_ratio{node="n", pool="p", disk="g", part="data"}', values: 0.85x40}
      - {series: 'hostfit_thin_pool_used_ratio{node="n", pool="p", disk="g", part="metadata"}', values: 0.5x20 0.85x20}
    alert_rule_test:
      - {alertname: HostfitThinPoolAlmostFull, eval_time: 10m}
      - alertname: HostfitThinPoolAlmostFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, node: n, pool: p, disk: g, part: metadata}
            exp_annotations:
              summary: The metadata space of the thin pool in g on n is nearly full.
              description: It takes no new volumes, and its volumes fail once it is full. Extend it with lvextend.
  - interval: 1m
    input_series:
      - {series: 'hostfit_volume_size_bytes{node="n", claim="shop/db", volume="v"}', values: 100x40}
      - {series: 'hostfit_volume_used_bytes{node="n", claim="shop/db", volume="v"}', values: 100x20 101x20}
    alert_rule_test:
      - {alertname: HostfitVolumeOverrun, eval_time: 10m}
      - alertname: HostfitVolumeOverrun
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: n, claim: shop/db, volume: v}
            exp_annotations:
              summary: The claim shop/db on n holds more than it asked for.
              description: It takes space from the other volumes on its disk. Delete some of its data, or raise its request.
  - interval: 1m
    input_series:
      - {series: 'hostfit_disk_size_bytes{node="n", pool="ssd"}', values: 100x40}
      - {series: 'hostfit_disk_free_bytes{node="n", pool="ssd"}', values: 9x40}
    alert_rule_test:
      - alertname: HostfitPoolAlmostFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, pool: ssd}
            exp_annotations:
              summary: Over 90% of the capacity of the pool ssd is in use.
              description: Add disks to the pool, or delete PersistentVolumeClaims.
  - interval: 1m
    input_series:
      - {series: 'hostfit_disk_size_bytes{node="n", pool="ssd"}', values: 100x40}
      - {series: 'hostfit_disk_free_bytes{node="n", pool="ssd"}', values: 11x40}
    alert_rule_test: [{alertname: HostfitPoolAlmostFull, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_volume_orders_failed{node="n"}', values: 1x40}
    alert_rule_test:
      - alertname: HostfitVolumeOrderFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: n}
            exp_annotations:
              summary: n cannot create, grow or delete a volume.
              description: See status.storage.results of the node's TopologyStatus for the error.
  - interval: 1m
    input_series:
      - {series: 'hostfit_volume_orders_failed{node="n"}', values: 0x40}
    alert_rule_test: [{alertname: HostfitVolumeOrderFailing, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_target_reachable{target="east"}', values: 0x40}
    alert_rule_test:
      - alertname: HostfitTargetUnreachable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, target: east}
            exp_annotations:
              summary: The target cluster east cannot be reached.
              description: The ClusterTarget's Reachable condition says why.
  - interval: 1m
    input_series:
      - {series: 'hostfit_target_reachable{target="east"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitTargetUnreachable, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_leader{pod="p"}', values: 0x40}
    alert_rule_test:
      - alertname: HostfitNoLeader
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the operator is the leader.
              description: The operator's logs say why it cannot sync its caches or acquire the Lease hostfit-operator.
  - interval: 1m
    input_series:
      - {series: 'hostfit_leader{pod="p"}', values: 0x40}
      - {series: 'hostfit_leader{pod="q"}', values: 1x40}
    alert_rule_test: [{alertname: HostfitNoLeader, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_claims_stranded{reason="NodeLost", pod="p"}', values: 1x40}
      - {series: 'hostfit_claims_stranded{reason="NodeLost", pod="q"}', values: 1x40}
      - {series: 'hostfit_claims_stranded{reason="VolumeLost", pod="p"}', values: 0x40}
    alert_rule_test:
      - alertname: HostfitClaimStranded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, reason: NodeLost}
            exp_annotations:
              summary: "The volume of a PersistentVolumeClaim is unavailable: NodeLost."
              description: Run kubectl hostfit doctor to see the claim and how to fix it.
  - interval: 1m
    input_series:
      - {series: 'hostfit_claims_stranded{reason="NodeLost"}', values: 0x25 1x15}
    alert_rule_test: [{alertname: HostfitClaimStranded, eval_time: 30m}]
  - interval: 1m
    input_series:
      - {series: 'hostfit_volumes_failed_delete{pod="p"}', values: 1x40}
    alert_rule_test:
      - alertname: HostfitVolumeFailedDelete
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A released volume cannot be deleted, so it keeps its data and its space.
              description: Run kubectl hostfit doctor to see the PersistentVolume and the cause.
  - interval: 1m
    input_series:
      - {series: 'hostfit_volumes_failed_delete{pod="p"}', values: 0x40}
    alert_rule_test: [{alertname: HostfitVolumeFailedDelete, eval_time: 30m}]
