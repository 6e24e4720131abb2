"""Draws a node's gauges as lines. Text from the cluster is always shown as plain, printable text."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from rich.text import Text

from hostfit.api.names import DISKS_READY
from hostfit.api.text import printable
from hostfit.api.topologystatus import TopologyStatus
from hostfit.cli.top.gauges import Gauge, disk_sections, dra_sections, sections
from hostfit.core.unmodelled import unmodelled_in

WIDEST_BAR, NARROWEST_BAR = 32, 8
NEARLY_FULL = 0.8


@dataclass(frozen=True)
class Canvas:
    width: int
    ascii_only: bool

    def plain(self, text: str) -> str:
        """Escapes control characters, and any others that the output cannot show."""
        return printable(text).encode("ascii", "backslashreplace").decode() if self.ascii_only else printable(text)

    def wrap(self, text: str, indent: int, style: str = "") -> Iterator[Text]:
        margin = " " * indent
        # Names stay whole, so that they can be copied and searched for.
        for line in textwrap.wrap(
            self.plain(text),
            max(self.width, 1),
            initial_indent=margin,
            subsequent_indent=margin + "  ",
            break_long_words=False,
            break_on_hyphens=False,
        ):
            yield Text(line, style)

    def bar(self, used: float, width: int) -> Text:
        # A bar looks empty only at 0, and full only at 1.
        filled = min(max(round(used * width), int(used > 0)), width - int(used < 1))
        full, empty = "#." if self.ascii_only else "█░"
        colour = "red" if used == 1 else "yellow" if used >= NEARLY_FULL else "green"
        return Text.assemble((full * filled, colour), (empty * (width - filled), "dim"))


def draw_node(item: TopologyStatus, canvas: Canvas) -> Iterator[Text]:
    kubelet = item.status.kubelet
    alignment = (kubelet and kubelet.topology_manager_policy) or "unknown"
    policy = f"policy {item.spec.policy}" if item.spec.policy else "no policy"
    yield from canvas.wrap(f"{item.name}  {policy}, alignment {alignment}", 0, "bold")
    for warning in _warnings(item):
        yield from canvas.wrap(warning, 2, "yellow")
    try:
        found = sections(item.status) | dra_sections(item)
    except ValueError as error:
        yield from canvas.wrap(f"UNREADABLE: {error}", 2, "red")
        return
    yield from _draw_sections(found, canvas)
    # Disks get their own column widths, because paths are long.
    yield from _draw_sections(disk_sections(item.status.storage if item.spec.storage_pools else None), canvas)


def _draw_sections(found: dict[str, list[Gauge]], canvas: Canvas) -> Iterator[Text]:
    gauges = [gauge for section in found.values() for gauge in section]
    names = max((len(canvas.plain(gauge.name)) for gauge in gauges), default=0)
    figures = max((len(gauge.figures) for gauge in gauges), default=0)
    for heading, section in found.items():
        yield from canvas.wrap(heading, 2, "cyan")
        for gauge in section:
            yield from _draw_gauge(gauge, canvas, names, figures)
            for holder in gauge.holders:
                yield from canvas.wrap(holder, 6, "dim")


def _warnings(item: TopologyStatus) -> Iterator[str]:
    ready = item.status.condition("Ready")
    if not item.spec.enabled:
        yield f"DISABLED: {item.spec.disabled_reason or 'no reason is given'}"
    if item.status.agent is None:
        yield "NO REPORT YET" + (f": {ready.message}" if ready and ready.message else "")
    elif ready and ready.status != "True" and ready.reason != "Disabled":
        yield f"STALE ({ready.reason}): {ready.message}"
    disks = item.status.condition(DISKS_READY)
    if disks and disks.status != "True":
        yield f"DISKS STALE ({disks.reason}): {disks.message}"
    for setting in unmodelled_in(item.status):
        yield f"NOT MODELLED: {setting}"


def _draw_gauge(gauge: Gauge, canvas: Canvas, names: int, figures: int) -> Iterator[Text]:
    """One line in columns of these widths, or the bar on a line of its own where that would not fit."""
    room = min(canvas.width - 4 - names - 2 - 2 - figures, WIDEST_BAR)
    if room >= NARROWEST_BAR:
        bar = Text() if gauge.used is None else canvas.bar(gauge.used, room).append("  ")
        yield Text.assemble(f"    {canvas.plain(gauge.name):{names}}  ", bar, gauge.figures)
        return
    yield from canvas.wrap(f"{gauge.name}  {gauge.figures}", 4)
    if gauge.used is not None:
        yield Text.assemble("    ", canvas.bar(gauge.used, min(max(canvas.width - 4, 2), WIDEST_BAR)))
