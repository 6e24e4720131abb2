"""The node plugin of the CSI driver. It mounts the block devices that the backends keep."""
