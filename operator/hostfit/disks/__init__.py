"""The process of the only pods that touch disks."""
