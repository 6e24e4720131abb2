"""A listing of /dev, as `find`, `ls`, `ls -l` or `ls -R` print it."""

import posixpath
import re
import shlex

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_LONG = re.compile(r"(\d+\s+){0,2}[-bcdlps][-rwxsStT]{9}\S?\s")
_NOISE = re.compile(r"(total|insgesamt) \S+$|(\S*[#$]|\[.*\][#$]) |#|(ls|find): ")


def listed_paths(text: str) -> set[str]:
    """Paths relative to /dev, with the folders that they imply."""
    paths, folder = set(), ""
    for line in map(str.strip, _COLOUR.sub("", text).split("\n")):
        if not line or _NOISE.match(line):
            continue
        if line.endswith(":"):
            folder = line[:-1]
            continue
        names = _words(line.partition(" -> ")[0])
        for name in names[-1:] if _LONG.match(line) else names:
            if name in (".", "..", "./", "../"):
                continue
            path = posixpath.normpath(posixpath.join(folder, name.rstrip("*=@|,")))
            path = re.sub(r"^(/host|/rootfs)?/?dev(/|$)", "", path)
            while path and not path.startswith(("/", "..")):
                paths.add(path)
                path = posixpath.dirname(path)
    return paths


def _words(line: str) -> list[str]:
    # ls quotes odd names, and udev's own escapes, such as \x20, are part of a name.
    try:
        return shlex.split(line) if re.search("['\"]", line) else line.split()
    except ValueError:
        return line.split()
