"""Configurations of the plugins that `hostfit import` reads."""

GENERIC = """\
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: devices}
spec:
  template:
    spec:
      nodeSelector: {radio: "true"}
      containers:
      - image: squat/generic-device-plugin:0.1.0
        args:
        - '--device={"name": "fuse", "groups": [{"count": 10, "paths": [{"path": "/dev/fuse"}]}]}'
        - --device
        - |
          name: radio
          groups:
          - usb:
            - {vendor: 1A86, product: "0e12"}
        - --device
        - "{name: capture, groups: [{paths: [{path: /dev/snd/control*}, {path: /dev/snd/pcm*, optional: true}]}]}"
"""

HOSTPATH = """\
resourceName: a.io/Models
socketName: models.sock
numDevices: 100
hostPath: {path: /srv/models, type: Directory}
volumeMount: {mountPath: /models/, readOnly: true}
"""

SMARTER = """\
kind: DaemonSet
spec:
  template:
    spec:
      containers:
      - image: example.com/smarter-device-manager:v1
        volumeMounts: [{name: config, mountPath: /root/config}]
      volumes: [{name: config, configMap: {name: rules}}]
---
kind: ConfigMap
metadata: {name: rules}
data:
  conf.yaml: |
    - devicematch: ^ttyUSB[0-9]*$
      nummaxdevices: 1
    - devicematch: tun
      nummaxdevices: 20
"""
