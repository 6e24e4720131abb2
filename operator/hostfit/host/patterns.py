"""Globs over the node's paths. `*`, `?` and `[...]` match within one segment, hidden names included."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase

from hostfit.host.root import HostRoot


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def name_matches(name: str, pattern: str) -> bool:
    # Go, in which the plugins that people come from are written, negates a class with ^.
    return name == pattern or (is_glob(pattern) and fnmatchcase(name, pattern.replace("[^", "[!")))


def segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment not in ("", ".")]


def names_in(root: HostRoot, folder: str, pattern: str = "*") -> list[str]:
    """The matching names in a folder of the node, sorted. A folder that is absent has none."""
    try:
        real = root.resolve(folder)
        root.looking_in(real, pattern)
        return sorted(name for name in os.listdir(root.inside(real)) if name_matches(name, pattern))
    except (FileNotFoundError, NotADirectoryError):
        return []


def expand(root: HostRoot, pattern: str) -> Iterator[str]:
    """The paths that a glob matches, lazily and in order. A literal path matches itself, present or not."""
    if is_glob(pattern):
        yield from _expand(root, "", segments(pattern))
    else:
        yield "/" + "/".join(segments(pattern))


def _expand(root: HostRoot, folder: str, rest: list[str]) -> Iterator[str]:
    if not rest:
        yield folder
    elif is_glob(rest[0]) or len(rest) == 1:
        for name in names_in(root, folder or "/", rest[0]):
            yield from _expand(root, f"{folder}/{name}", rest[1:])
    else:
        yield from _expand(root, f"{folder}/{rest[0]}", rest[1:])
