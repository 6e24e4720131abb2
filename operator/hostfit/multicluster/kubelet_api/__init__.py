"""The part of the kubelet's API that virtual nodes serve: logs, exec, attach and port forwarding."""
