"""LVM on a kernel that has device-mapper, in a virtual machine."""
