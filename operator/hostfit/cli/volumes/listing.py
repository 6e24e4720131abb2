"""Reads and prints what `volumes` lists."""

import asyncio
import sys
from collections.abc import Sequence

from hostfit.api import kinds
from hostfit.api.claims import decode_claim, decode_volume
from hostfit.api.disks import is_snapshot
from hostfit.api.full_node import decode_full_node
from hostfit.api.quantity import format_bytes
from hostfit.api.text import some
from hostfit.cli.support.cluster import read_statuses
from hostfit.cli.support.output import print_json, print_table, warn
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.provisioning.listing import ORPHANED, VolumeEntry, list_volumes
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.nodes import node_facts
from hostfit.errors import HostfitError
from hostfit.kube.client import Client
from hostfit.kube.snapshots import read_snapshots


async def read_entries(client: Client, wanted: Sequence[str]) -> list[VolumeEntry]:
    statuses = await read_statuses(client, skip=lambda error: warn(str(error)))
    bodies, claims, volumes = await asyncio.gather(*map(client.list, (kinds.NODE, kinds.CLAIM, kinds.VOLUME)))
    index, nodes = ClaimIndex(SchedulerCache()), {one.metadata.name: one for one in map(decode_full_node, bodies)}
    for name, node in nodes.items():
        index.set_labels(name, node.metadata.labels)
    for status in statuses:
        try:
            index.accounts.set_report(status.name, node_facts(status))
        except ValueError as error:
            warn(f"cannot read the TopologyStatus {status.name}: {error}")
    for claim in claims:
        index.set_claim(None, decode_claim(claim))
    for volume in volumes:
        index.set_volume(None, decode_volume(volume))
    if any(is_snapshot(name) for status in statuses for name in index.accounts.disks(status.name).volumes):
        if snapshots := await read_snapshots(client):
            index.snapshots = snapshots
        else:
            warn("you may not list VolumeSnapshotContents, so snapshots show as data that nothing names")
    known = sorted(nodes.keys() | index.nodes)
    if unknown := [name for name in wanted if name not in known]:
        raise HostfitError(f"unknown node {unknown[0]!r}. The nodes are: {some(known, 8) or 'none'}")
    return [entry for entry in list_volumes(statuses, index, nodes) if not wanted or entry.node in wanted]


def as_json(entries: Sequence[VolumeEntry]) -> None:
    for entry in entries:
        print_json(entry._asdict())


def _size(size: int | None) -> str:
    return "-" if size is None else format_bytes(size, decimals=1)


def _figures(entry: VolumeEntry) -> list[str]:
    return [entry.node, entry.pool or "-", entry.disk or "-", _size(entry.size), _size(entry.used)]


def as_table(entries: Sequence[VolumeEntry]) -> None:
    figures = ("NODE", "POOL", "DISK", "SIZE", "USED")
    if not entries:
        print("No volumes found.", file=sys.stderr)
    claims = [
        [*_claim(entry), *_figures(entry), ": ".join(filter(None, (entry.health, entry.message)))]
        for entry in entries
        if entry.health != ORPHANED
    ]
    orphans = [[entry.volume, *_figures(entry), entry.claim] for entry in entries if entry.health == ORPHANED]
    if claims:
        print_table([("NAMESPACE", "CLAIM", *figures, "HEALTH"), *claims])
    if orphans:
        print("\n" * bool(claims) + "No PersistentVolume names this data, and it keeps its space:")
        print_table([("VOLUME", *figures, "MADE FOR"), *orphans])


def _claim(entry: VolumeEntry) -> list[str]:
    return entry.claim.split("/", 1) if "/" in entry.claim else ["-", "-"]
