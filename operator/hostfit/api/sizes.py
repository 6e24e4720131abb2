"""How the writers of a TopologyStatus share etcd's limit of 1.5 MiB for one object."""

from hostfit.api.base import Model

MAX_DUTIES_BYTES = 1024 * 1024
"""The operator's copies of HostPathDevices and pools, with BYTES_PER_RESOURCE for each of the former."""
BYTES_PER_RESOURCE = 1024
"""What the agent needs to report a resource without its detail."""
MAX_REPORT_BYTES = 256 * 1024
"""The rest of the agent's report. As much again is left for volumes, their orders and the conditions."""
MAX_BYTES_FOR_NEW_VOLUMES = 1024 * 1024
"""A node with many volumes takes no more once its TopologyStatus is this large. The rest is room to delete them."""


def stored_size(model: Model) -> int:
    """The API server writes three characters as escapes, such as \\u003c."""
    text = model.model_dump_json(by_alias=True, exclude_none=True).encode()
    return len(text) + 5 * sum(map(text.count, b"<>&"))
