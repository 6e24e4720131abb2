"""The glob syntax of paths in our resources. `*`, `?` and `[...]` match within one segment, hidden names included."""

from fnmatch import fnmatchcase


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def name_matches(name: str, pattern: str) -> bool:
    # Users migrate from device plugins that are written in Go, whose globs negate a class with ^.
    return name == pattern or (is_glob(pattern) and fnmatchcase(name, pattern.replace("[^", "[!")))


def segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment not in ("", ".")]


def path_matches(path: str, pattern: str) -> bool:
    names, patterns = segments(path), segments(pattern)
    return len(names) == len(patterns) and all(map(name_matches, names, patterns))
