"""The steps of `release-node`. It can be interrupted and run again, and it deletes no data."""

import asyncio
import sys
import time
from typing import NamedTuple

import msgspec
import typer

from hostfit.api import kinds
from hostfit.api.claims import Claim, decode_claim, decode_volume
from hostfit.api.full_node import decode_full_node
from hostfit.api.full_pod import FullPod, decode_full_pod
from hostfit.api.text import printable, some
from hostfit.cli.support.output import print_table
from hostfit.core.provisioning.lost_nodes import Stranded, must_go, stranded_on, why_maybe_alive, why_moved
from hostfit.errors import HostfitError
from hostfit.kube.client import Client

# A kubelet renews its Lease every 10 seconds. Watching it needs no trust in anybody's clock.
LEASE_WATCH_SECONDS = 15
CLAIMS_GONE_SECONDS = 60


class LostNode(NamedTuple):
    name: str
    stranded: list[Stranded]
    doubt: str | None
    """Why it may be alive."""
    renewed: str | None
    """When its kubelet last renewed its Lease, if there is one."""
    seen_at: float

    @property
    def uids(self) -> set[str]:
        return {one.metadata.uid for entry in self.stranded for one in (entry.volume, entry.claim) if one}


async def look(client: Client, node: str) -> LostNode:
    volumes = [volume for volume in map(decode_volume, await client.list(kinds.VOLUME)) if volume.node]
    if all(volume.node != node for volume in volumes):
        others = some(sorted({volume.node for volume in volumes}), 8) or "none"
        print(printable(f"No volume is on {node!r}. The nodes with volumes are: {others}."), file=sys.stderr)
        return LostNode(node, [], None, None, time.monotonic())
    claims, pods = map(decode_claim, await client.list(kinds.CLAIM)), await _pods(client)
    body, lease = await client.get(kinds.NODE, node), await client.get(kinds.LEASE, node, "kube-node-lease")
    stranded = stranded_on(node, volumes, claims, pods)
    doubt = why_maybe_alive(node, decode_full_node(body) if body else None, pods) or why_moved(stranded, node)
    renewed = msgspec.json.decode(lease).get("spec", {}).get("renewTime") if lease else None
    return LostNode(node, stranded, doubt, renewed, time.monotonic())


async def _pods(client: Client) -> list[FullPod]:
    return list(map(decode_full_pod, await client.list(kinds.POD)))


def show(node: LostNode) -> bool:
    """Returns whether there is anything to show."""
    rows = [
        [
            *(one.claim.metadata.key.split("/") if one.claim else ("-", "-")),
            str(one.volume.spec.capacity.storage),
            ",".join(pod.metadata.name for pod in one.pods) or "-",
            one.volume.metadata.name,
        ]
        for one in node.stranded
    ]
    if rows:
        print_table([("NAMESPACE", "CLAIM", "SIZE", "PODS", "VOLUME"), *rows])
    return bool(rows)


def refuse_if_alive(node: LostNode) -> None:
    if node.doubt:
        raise HostfitError(f"{node.name} may be alive, so nothing is released: {node.doubt}")


def confirm(node: LostNode) -> None:
    warning = "This deletes these claims, pods and PersistentVolumes. A StatefulSet's pod starts again with no data."
    if not sys.stdin.isatty():
        raise HostfitError(f"nothing is released without --yes. {warning}")
    if typer.prompt(f"{warning}\nType the node's name to go on").strip() != node.name:
        raise HostfitError("that is another name, so nothing is released")


async def release(client: Client, before: LostNode) -> None:
    if before.renewed and (rest := before.seen_at + LEASE_WATCH_SECONDS - time.monotonic()) > 0:
        print(f"Watching for {rest:.0f} s whether its kubelet renews its Lease.", file=sys.stderr)
        await asyncio.sleep(rest)
    now = await look(client, before.name)
    is_renewed = now.renewed not in (None, before.renewed)
    refuse_if_alive(now._replace(doubt="its kubelet has just renewed its Lease") if is_renewed else now)
    if now.uids - before.uids:
        raise HostfitError("it has other volumes or claims than those shown, so nothing is released: run this again")
    claims = [one.claim for one in now.stranded if one.claim]
    for volume, _, _ in now.stranded:  # If the node does come back, it must keep the data.
        retain = {"metadata": {"uid": volume.metadata.uid}, "spec": {"persistentVolumeReclaimPolicy": "Retain"}}
        await client.patch(kinds.VOLUME, volume.metadata.name, retain)
    for claim in claims:
        await client.delete(kinds.CLAIM, claim.metadata.name, claim.metadata.uid, claim.metadata.namespace)
    for pod in (pod for one in now.stranded for pod in one.pods if must_go(pod, now.name)):
        await _delete(client, pod)
    await _wait_until_gone(client, claims)
    await _replace_waiting_pods(client, claims)
    for volume, _, _ in now.stranded:
        await client.delete(kinds.VOLUME, volume.metadata.name, volume.metadata.uid)
    print(f"Released {len(claims)} claim{'s' * (len(claims) != 1)} of {now.name}. Their data is still on its disks.")


async def _delete(client: Client, pod: FullPod) -> None:
    await client.delete(kinds.POD, pod.metadata.name, pod.metadata.uid, pod.metadata.namespace, grace=0)


async def _wait_until_gone(client: Client, claims: list[Claim]) -> None:
    deadline = time.monotonic() + CLAIMS_GONE_SECONDS
    for metadata in (claim.metadata for claim in claims):
        while body := await client.get(kinds.CLAIM, metadata.name, metadata.namespace):
            if decode_claim(body).metadata.uid != metadata.uid:
                break
            if time.monotonic() > deadline:
                raise HostfitError(f"the claim {metadata.key} stays: check its finalizers, and run this again")
            await asyncio.sleep(0.2)


async def _replace_waiting_pods(client: Client, claims: list[Claim]) -> None:
    """A StatefulSet makes a claim when it makes the pod, and may have made that while the old claim was still there."""
    missing = {
        claim.metadata.key
        for claim in claims
        if not await client.get(kinds.CLAIM, claim.metadata.name, claim.metadata.namespace)
    }
    for pod in await _pods(client) if missing else ():
        if pod.replaceable and not pod.spec.node_name and missing.intersection(pod.claim_keys):
            await _delete(client, pod)
