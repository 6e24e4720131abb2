"""Figures, their targets, and the table that shows them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AtMost:
    limit: float

    def describe(self, unit):
        return f"at most {self.limit:g} {unit}"

    def judge(self, ours, peer):
        return ours <= self.limit, ""


@dataclass(frozen=True)
class TimesFaster:
    factor: float

    def describe(self, unit):
        return f"{self.factor:g} times faster"

    def judge(self, ours, peer):
        return (None, "") if peer is None else (ours * self.factor <= peer, f"{_number(peer / ours)} times faster")


@dataclass(frozen=True)
class TimesPeer:
    factor: float

    def describe(self, unit):
        return f"at most {self.factor:g} times the peer's"

    def judge(self, ours, peer):
        return (None, "") if peer is None else (ours <= peer * self.factor, f"{_number(ours / peer)} times")


@dataclass(frozen=True)
class TimesFloor:
    """The floor is the least that any program on the same libraries takes."""

    factor: float
    floor: float

    def describe(self, unit):
        return f"at most {self.factor:g} times the floor's {_number(self.floor)} {unit}"

    def judge(self, ours, peer):
        return ours <= self.floor * self.factor, f"{_number(ours / self.floor)} times"


@dataclass(frozen=True)
class ShareOfPeer:
    """For rates, where more is better."""

    share: float

    def describe(self, unit):
        return f"at least {self.share:g} of the peer's"

    def judge(self, ours, peer):
        return (None, "") if peer is None else (ours >= peer * self.share, _number(ours / peer))


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    target: AtMost | TimesFaster | TimesPeer | TimesFloor | ShareOfPeer | None
    hostfit: float
    peer: float | None = None

    @property
    def met(self):
        """None without a target, or if the target needs a peer and none was measured."""
        return self.target and self.target.judge(self.hostfit, self.peer)[0]


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cells(row):
    figures = {
        "Measure": row.measure,
        "hostfit": f"{_number(row.hostfit)} {row.unit}",
        "Peer": "" if row.peer is None else f"{_number(row.peer)} {row.unit}",
    }
    if row.target is None:
        return figures | {"Target": "", "Result": ""}
    met, ratio = row.target.judge(row.hostfit, row.peer)
    verdict = {True: "met", False: "MISSED", None: "needs the peer"}[met]
    return figures | {"Target": row.target.describe(row.unit), "Result": f"{verdict}: {ratio}" if ratio else verdict}


def render(rows):
    """A Markdown table, without the columns that are empty."""
    lines = [_cells(row) for row in rows]
    widths = {
        title: max(len(title), *(len(line[title]) for line in lines))
        for title in lines[0]
        if any(line[title] for line in lines)
    }
    heading = [{title: title for title in widths}, {title: "-" * width for title, width in widths.items()}]
    return "\n".join(
        "| " + " | ".join(line[title].ljust(width) for title, width in widths.items()) + " |"
        for line in heading + lines
    )
