"""Formats an answer of `explain` as text."""

from collections.abc import Iterator, Sequence

from hostfit.api.base import Json
from hostfit.api.quantity import format_bytes
from hostfit.api.text import printable, some
from hostfit.cli.explain.targets import target_rows
from hostfit.cli.support.output import print_table


def print_answer(answer: Json) -> None:
    title = f"{answer['kind']} {answer['namespace']}/{answer['name'] or '(unnamed)'}"
    if "bound" in answer:
        lines, rows = list(_bound_lines(title, answer["bound"])), []
    else:
        lines, rows = [_headline(title, answer)], [row for group in answer["groups"] for row in _rows(group)]
    print("\n".join(map(printable, lines)))
    if rows:
        print_table([["NODES", "FITS", "DETAIL"], *rows])
    if preemption := answer.get("preemption"):
        print(printable(_preemption_line(preemption)))
    if answer.get("targets"):
        print_table(list(target_rows(answer["targets"])))
    elif "targets" in answer:
        print("Note: it may go to another cluster, but there is no ClusterTarget.")
    for note in answer["notes"]:
        print(f"Note: {printable(note)}.")


def _headline(title: str, answer: Json) -> str:
    fitting = sum(len(group["nodes"]) for group in answer["groups"] if group["fits"])
    where = f"fits on {fitting} of {sum(len(group['nodes']) for group in answer['groups'])} nodes."
    line = f"{title} {where}"
    if not (replicas := answer.get("replicas")):
        rejecting = sum(len(group["nodes"]) for group in answer["groups"] if group["fits"] and "rejection" in group)
        return f"{line} On {rejecting} of them the kubelet would reject it." if rejecting else line
    wanted, placed, fit = replicas["wanted"], replicas["placed"], replicas["fit"]
    rejected = f" The kubelets would reject at least {replicas['rejected']}." if "rejected" in replicas else ""
    if earlier := replicas.get("earlier"):
        progress = f"Its update has placed {placed} of {wanted} replicas beside {earlier} of an earlier template"
        return f"{line} {progress}, and {fit} more would fit.{rejected}"
    if not placed:
        return f"{line} {fit} of {wanted} replicas would fit.{rejected}"
    if placed >= wanted:
        return f"{title} has all its replicas placed. One more {where}"
    return f"{line} {placed} of {wanted} replicas are placed, and {fit} more would fit.{rejected}"


def _preemption_line(preemption: Json) -> str:
    node = preemption["node"]
    victims = ", ".join(
        f"{one['namespace']}/{one['name']} (priority {one['priority']})" for one in preemption["victims"]
    )
    if preemption["blocked"]:
        return f"Evicting {victims} would free a zone of {node}, but a PodDisruptionBudget forbids that."
    if not victims:
        return f"It will fit {node} once the pods that are terminating there have gone."
    return f"To free a zone of {node}, the scheduler would evict {victims}."


def _rows(group: Json) -> Iterator[list[str]]:
    details, verdict = group["reasons"], "not yet" if group.get("unsettled") else "no"
    if group["fits"]:
        verdict = f"yes ({group['replicas']})" if "replicas" in group else "yes"
        places = [f"{one['name']} in {_zones(one['zones'])}" for one in group["containers"] if one["zones"]]
        details = [", ".join(places) or _without_zones(group)]
        for one in group["claims"]:
            details.append(
                f"claim {one['name']} {'gets' if one['new'] else 'is on'} {one['disk']} of pool {one['pool']}"
            )
    yield [some(group["nodes"], 3), verdict, details[0]]
    yield from (["", "", detail] for detail in details[1:])


def _without_zones(group: Json) -> str:
    if "rejection" in group:
        return f"but the kubelet would reject it: {group['rejection']}"
    if group.get("placed"):
        return "its pod is there"
    return "tied to no zone" if group.get("predicted", True) else "its zones are not predicted"


def _zones(zones: Sequence[int]) -> str:
    if not zones:
        return "no zone"
    noun = "zone" if len(zones) == 1 else "zones"
    return f"{noun} {'+'.join(map(str, zones))}"


def _bound_lines(title: str, bound: Json) -> Iterator[str]:
    yield f"{title} is bound to {bound['node']} ({bound['phase']})."
    if "reason" in bound:
        yield f"{bound['reason']}: {bound['message']}"
    if remote := bound.get("remote"):
        yield f"It runs in {remote['target']} as {remote['namespace']}/{remote['name']}."
        yield f"It left because: {remote['leftBecause']}"
    elif bound["holds"] is None:
        yield "No report of that node includes it, so what it holds is unknown."
    elif not (bound["holds"] or "claimedDevices" in bound):
        yield "It holds no exclusive CPU, pinned memory or device."
    for held in bound["holds"] or ():
        in_bytes = held["name"] == "memory" or held["name"].startswith("hugepages-")
        amount, which = (format_bytes if in_bytes else str)(held["amount"]), held.get("cpus")
        yield f"It holds {amount} {held['name']}{f' ({which})' if which else ''} in {_zones(held['zones'])}."
    for one in bound.get("claimedDevices", ()):
        zone = _zones([] if one["zone"] is None else [one["zone"]])
        yield f"It holds {one['path'] or one['device']} of {one['driver']} in {zone}, through the claim {one['claim']}."
