"""Formats an answer of `capacity` as text."""

from collections.abc import Iterator

from hostfit.api.base import Json
from hostfit.api.text import count, printable
from hostfit.cli.support.output import print_table


def print_answer(answer: Json) -> None:
    what = f"{answer['kind']} {answer['namespace']}/{answer['name']}" if answer["name"] else "this pod"
    nodes, fit = answer["nodes"], answer["fit"]
    where = f", on {sum(bool(node['fit']) for node in nodes)} of {count(len(nodes), 'node')}" if fit else ""
    stranded = f" That leaves {count(answer['strandedCPUs'], 'free CPU')} stranded." if answer["strandedCPUs"] else ""
    print(printable(f"{fit or 'No'} more of {what} {'fits' if fit == 1 else 'fit'}{where}.{stranded}"))
    if nodes:
        print_table([["NODE", "FIT", "FREE-CPU", "STRANDED", "DETAIL"], *map(_node_row, nodes)])
    if answer["moves"]:
        print("\nMoving these pods would make room for more:")
        print_table([["GAIN", "POD", "CPUS", "FROM", "TO"], *(row for move in answer["moves"] for row in _rows(move))])
    for note in answer["notes"]:
        print(f"Note: {printable(note)}.")


def _node_row(node: Json) -> list[str]:
    free, stranded = " ".join(str(zone["freeCPUs"]) for zone in node["zones"]), node["strandedCPUs"]
    detail = next(iter(node["reasons"]), "")
    return [node["name"], str(node["fit"]), free or "-", "-" if stranded is None else str(stranded), detail]


def _rows(move: Json) -> Iterator[list[str]]:
    for number, pod in enumerate(move["pods"]):
        gain = "" if number else f"+{move['gain']}"
        yield [gain, f"{pod['namespace']}/{pod['name']}", str(pod["cpus"]), move["node"], pod["to"] or "(no room)"]
