"""The disks pod's Prometheus metrics. Only those of a volume's usage name its claim."""

from collections.abc import Iterator

from prometheus_client import Metric

from hostfit.api.disks import Storage
from hostfit.observability.metrics import gauge


def disk_metrics(storage: Storage | None) -> Iterator[Metric]:
    if storage is None:
        return
    disks = {(disk.pool, disk.path): disk for disk in storage.disks}.items()
    yield gauge(
        "disk_healthy", "Whether the disk takes new volumes.", "pool disk", {k: disk.healthy for k, disk in disks}
    )
    yield gauge(
        "disk_size_bytes", "The disk's capacity for volumes.", "pool disk", {key: disk.size for key, disk in disks}
    )
    yield gauge(
        "disk_free_bytes",
        "The capacity that no volume has claimed.",
        "pool disk",
        {key: disk.free for key, disk in disks},
    )
    yield gauge(
        "disk_cordoned",
        "Whether the disk is cordoned, or was removed from its pool.",
        "pool disk",
        {key: disk.is_withdrawn for key, disk in disks},
    )
    used = {key: disk.used for key, disk in disks if disk.used is not None}
    yield gauge("disk_used_bytes", "What the disk really holds.", "pool disk", used)
    thin = {
        (*key, part): percent / 100
        for key, disk in disks
        if disk.thin_pool
        for part, percent in (("data", disk.thin_pool.data_percent), ("metadata", disk.thin_pool.metadata_percent))
        if percent is not None
    }
    yield gauge("thin_pool_used_ratio", "How full a thin pool is.", "pool disk part", thin)
    volumes = {(one.claim, one.name): one for one in storage.volumes if not one.made_on}.items()
    yield gauge("volume_size_bytes", "A volume's size.", "claim volume", {key: one.size for key, one in volumes})
    used = {key: one.used for key, one in volumes if one.used is not None}
    yield gauge("volume_used_bytes", "What a volume really holds.", "claim volume", used)
    yield gauge("volumes", "Volumes on the node's disks.", "", {(): len(storage.volumes)})
    failed = sum(result.error is not None for result in storage.results)
    yield gauge("volume_orders_failed", "Volume orders whose last attempt failed.", "", {(): failed})
