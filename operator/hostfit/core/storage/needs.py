"""What a claim asks of a node's disks."""

import math

from msgspec import Struct

from hostfit.api.claims import Claim, StorageClass
from hostfit.api.quantity import Quantity, parse_quantity

FILESYSTEMS = ("ext4", "xfs")
_PARAMETERS = ("pool", "mediaType", "fsType")


class Need(Struct, frozen=True, gc=False, cache_hash=True):
    pool: str
    size: int
    media_type: str | None = None
    block: bool = False
    problem: str | None = None
    """Why no node could serve it."""


def bytes_of(quantity: Quantity) -> int:
    return math.ceil(parse_quantity(quantity))


def need_of(claim: Claim, storage_class: StorageClass) -> Need:
    parameters = storage_class.parameters
    return Need(
        pool=parameters.get("pool", ""),
        size=bytes_of(claim.spec.resources.requests.storage),
        media_type=parameters.get("mediaType"),
        block=claim.spec.volume_mode == "Block",
        problem=class_problem(storage_class) or _claim_problem(claim),
    )


def class_problem(storage_class: StorageClass) -> str | None:
    parameters, subject = storage_class.parameters, f"the StorageClass {storage_class.metadata.name}"
    if storage_class.volume_binding_mode != "WaitForFirstConsumer":
        return f"{subject} has Immediate binding, and a local volume needs volumeBindingMode: WaitForFirstConsumer"
    if unknown := sorted(parameters.keys() - set(_PARAMETERS)):
        return f"{subject} has the unknown parameter {unknown[0]!r}: use {', '.join(_PARAMETERS)}"
    if not parameters.get("pool"):
        return f"{subject} needs the parameter pool, which names a storage pool of a TopologyPolicy"
    for name, allowed in (("mediaType", ("ssd", "hdd")), ("fsType", FILESYSTEMS)):
        if parameters.get(name) not in (None, *allowed):
            return f"{subject} has {name} {parameters[name]!r}: write {' or '.join(allowed)}"
    return None


def _claim_problem(claim: Claim) -> str | None:
    spec = claim.spec
    if shared := [mode for mode in spec.access_modes if not mode.startswith("ReadWriteOnce")]:
        return f"a local volume is on one node, so it cannot be {shared[0]}: write ReadWriteOnce"
    if spec.data_source or spec.data_source_ref:
        return "a local volume starts empty, so its claim can have no data source"
    if spec.selector:
        return "a new volume has no labels, so its claim can have no selector"
    if spec.volume_attributes_class_name:
        return "a local volume has no attributes, so its claim can have no volumeAttributesClassName"
    return None
