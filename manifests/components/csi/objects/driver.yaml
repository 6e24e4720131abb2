apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: csi.hostfit.io
spec:
  attachRequired: false
  storageCapacity: true
  # A restored volume names no fsType, and the default policy would then skip fsGroup.
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent]
