# Generated from manifests/ by `make generate`. Do not edit.
image:
  # The image of all hostfit's pods, without a tag.
  repository: localhost/hostfit
  # Empty means the chart's appVersion. Quote a number.
  tag: ''
  # Pins the image, as sha256:...
  digest: ''
  # When nodes pull it.
  pullPolicy: IfNotPresent
# Secrets in hostfit-system, each as {name: ...}.
imagePullSecrets: []
# The operator's.
resources:
  limits:
    memory: 512Mi
  requests:
    memory: 100Mi
# The labels of the nodes for the operator and the scheduler.
nodeSelector: {}
# For the operator and the scheduler. Agents tolerate every taint.
tolerations: []
kubelet:
  # The kubelet's --root-dir.
  root: /var/lib/kubelet
  # The folder of the kubelet's registration socket. It does not follow --root-dir.
  devicePluginDir: /var/lib/kubelet/device-plugins
# kube-scheduler's image. Empty means the cluster's version of it.
schedulerImage: ''
# The number of a group that may use the PodResources socket, besides root.
podResourcesGroup: null
# json for programs, text for people.
logFormat: json
# debug, info, warning or error.
logLevel: info
# Adds the rights to send pods to other clusters, and to read Secrets.
multicluster: false
