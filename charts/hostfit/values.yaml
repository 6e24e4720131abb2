# Generated from manifests/ by `make generate`. Do not edit.
image:
  # The image for all of hostfit's pods, without a tag.
  repository: localhost/hostfit
  # The image's tag. Empty means the chart's appVersion. Put a numeric tag in quotes.
  tag: ''
  # Pins the image to a digest, given as sha256:...
  digest: ''
  # The image pull policy for hostfit's pods.
  pullPolicy: IfNotPresent
# Image pull Secrets in hostfit-system, each given as {name: ...}.
imagePullSecrets: []
# The number of the operator's pods, and of the scheduler's. One works, and the others stand by.
replicas: 2
# The resource requests and limits of the operator's container.
resources:
  limits:
    memory: 512Mi
  requests:
    memory: 100Mi
# The node selector for the operator's and the scheduler's pods.
nodeSelector: {}
# The tolerations for the operator's and the scheduler's pods. Agents tolerate every taint.
tolerations: []
kubelet:
  # The kubelet's --root-dir.
  root: /var/lib/kubelet
  # The directory of the kubelet's device plugin socket. It does not move with --root-dir.
  devicePluginDir: /var/lib/kubelet/device-plugins
# The kube-scheduler image. Empty means the upstream image for the cluster's Kubernetes version.
schedulerImage: ''
# The GID of a group that may use the PodResources proxy's socket, in addition to root.
podResourcesGroup: null
# The log format: json or text.
logFormat: json
# The log level: debug, info, warning or error.
logLevel: info
# Adds the RBAC permissions for sending pods to other clusters, which include reading all Secrets.
multicluster: false
# Adds the provisioner csi.hostfit.io, for VolumeSnapshots.
csi: false
# Serves remote pods' logs at the operator's /logs without checking pods/log. kubectl does not need it.
logsRoute: true
# The signer of the virtual nodes' certificate, or none. Empty means kubernetes.io/kubelet-serving.
servingSigner: ''
# Lets the agent get nodes/proxy, for kubelets before 1.33. That equals root on every node.
nodesProxy: false
