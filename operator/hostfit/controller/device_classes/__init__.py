"""The DeviceClass of each HostPathDevice that uses DRA."""
