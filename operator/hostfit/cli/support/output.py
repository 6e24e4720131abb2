"""Plain output for people and for programs."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from hostfit.api.text import printable


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints a table as kubectl does: aligned, without borders and never wrapped, so that it can be piped."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_json(value: Any) -> None:
    print(json.dumps(value))


def print_each(values: Sequence[Any], print_text: Callable[[Any], None] | None) -> None:
    """As paragraphs of text, or without `print_text` as a line of JSON each."""
    for number, value in enumerate(values):
        if number and print_text:
            print()
        (print_text or print_json)(value)
