"""The provisioner `hostfit.io/local`. It lives in the extender, so that disks are reserved from the same accounts."""
