"""Turns other device plugins' configuration into HostPathDevices. Pure: no I/O."""
