"""Versions of Kubernetes, as a kubelet or an API server states them."""

import re
from typing import NamedTuple

_VERSION = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,6}))?([-+][\w.+-]*)?", re.ASCII)
_PRERELEASE = re.compile(r"-((?:alpha|beta|rc)\.[0-9]+)")


class Version(NamedTuple):
    major: int
    minor: int
    patch: int | None = None
    """None if the text names only the release."""
    prerelease: str = ""
    """Such as rc.1."""

    @property
    def release(self) -> tuple[int, int]:
        return self.major, self.minor


def parse_version(text: str) -> Version:
    """Reads 1.34, v1.34.3 or v1.35.0-rc.1, and drops a vendor's suffix such as -eks-113cf36 or +k3s1.

    Raises ValueError for anything else.
    """
    if not (found := _VERSION.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not a version of Kubernetes, such as v1.34.3")
    major, minor, patch, suffix = found.groups()
    prerelease = _PRERELEASE.match(suffix or "")
    return Version(int(major), int(minor), int(patch) if patch else None, prerelease[1] if prerelease else "")


def format_release(release: tuple[int, int]) -> str:
    return f"{release[0]}.{release[1]}"
