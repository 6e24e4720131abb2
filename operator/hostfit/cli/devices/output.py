"""Prints what `devices` has found."""

import sys
from collections.abc import Iterator, Sequence

import msgspec

from hostfit.api.base import Json
from hostfit.api.names import GROUP
from hostfit.api.survey import DeviceFile
from hostfit.api.text import printable, some
from hostfit.api.yaml_text import to_yaml
from hostfit.cli.devices.surveys import Surveys
from hostfit.cli.support.output import print_json, print_table, warn
from hostfit.core.suggestions import Candidate, manifests_of, resources_of, would_offer_twice

_HEADINGS = ("NODE", "NAME", "PATH", "ZONE", "OWNER", "MODE", "RESOURCE", "PODS", "USB DEVICE", "LINKS")


def _pods(node: str, file: DeviceFile, found: Surveys) -> list[str]:
    """A report lists only so many devices, and none of a resource that is gone."""
    pods = (found.holders.get((node, one.resource_name, one.id), filter(None, [one.holder])) for one in file.offers)
    return sorted({pod for own in pods for pod in own})


def as_table(candidates: Sequence[Candidate], found: Surveys) -> None:
    rows = [
        [
            one.node,
            one.name,
            file.path,
            "-" if file.numa_node is None else str(file.numa_node),
            f"{file.user}:{file.group}",
            f"{file.mode:04o}",
            ",".join(resources_of(file)) or "-",
            some(_pods(one.node, file, found), separator=",") or "-",
            one.description or "-",
            ",".join(file.links) or "-",
        ]
        for one in candidates
        for file in one.files
    ]
    if not rows:
        print("No devices found. A HostPathDevice can still offer any other path.", file=sys.stderr)
        return
    # Most nodes have no USB device, and the last two columns would only widen the table.
    shown = [n for n in range(len(_HEADINGS)) if n < len(_HEADINGS) - 2 or any(row[n] != "-" for row in rows)]
    print_table([[row[n] for n in shown] for row in (_HEADINGS, *rows)])


def as_json(candidates: Sequence[Candidate], found: Surveys) -> None:
    for one in candidates:
        for file in one.files:
            fields = {key: value for key, value in msgspec.to_builtins(file).items() if key != "offers"}
            uses = {"resources": resources_of(file), "pods": _pods(one.node, file, found)}
            print_json({"node": one.node, "name": one.name, **fields, "mode": f"{file.mode:04o}", **uses})


def as_yaml(candidates: Sequence[Candidate], found: Surveys) -> None:
    """The lines for the pod are comments, so that the output can go straight to `kubectl apply`."""
    for one, manifest in manifests_of(candidates, found.hostnames, found.existing):
        resources = resources_of(*one.files)
        offered = f"{one.files[0].path} on {one.node} is already offered as {', '.join(resources)}"
        if would_offer_twice(one, found.existing):
            warn(f"{offered}. No manifest is printed for it, since two pods could then hold it")
            continue
        if resources:
            warn(offered)
        print(to_yaml(manifest, explicit_start=True, sort_keys=False), end="")
        for line in _advice(one, manifest, found.by_node[one.node].why_no_cdi):
            print(f"# {printable(line)}".rstrip())


def _advice(candidate: Candidate, manifest: Json, why_no_cdi: str | None) -> Iterator[str]:
    if candidate.description:
        yield f"This is {candidate.description} on {candidate.node}."
    paths = (
        [candidate.entry["containerPath"]] if "containerPath" in candidate.entry else [f.path for f in candidate.files]
    )
    yield f"Add this to a container, which then finds {some(paths)}:"
    yield "  resources:"
    yield f"    limits: {{{GROUP}/{manifest['metadata']['name']}: 1}}"
    if why_no_cdi and candidate.is_closed_to_others:
        yield f"owner: Container would let any user open it, but {why_no_cdi}."
        if groups := sorted({file.group for file in candidate.files if file.mode & 0o060 == 0o060}):
            yield "Until then, add this to a pod that is not root:"
            yield f"  securityContext: {{supplementalGroups: {groups}}}"
