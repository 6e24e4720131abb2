"""What happens to pods that lose a device, or that the kubelet rejects for want of one."""
