"""What hostfit's DeviceClasses and ResourceSlices must agree on."""

import hashlib

MAX_ATTRIBUTE_BYTES = 64
RESOURCE_ATTRIBUTE = "resourceName"
ZONE_ATTRIBUTE = "numaNode"
STANDARD_ZONE_ATTRIBUTE = "resource.kubernetes.io/numaNode"


def shortened(name: str, length: int) -> str:
    """A long name ends in its digest, so that two names stay apart."""
    if len(name) <= length:
        return name
    return f"{name[: length - 11].rstrip('.-')}-{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def resource_attribute(resource_name: str) -> str:
    return shortened(resource_name, MAX_ATTRIBUTE_BYTES)
