"""Keeps the memory use of hostfit's pods low. The agent runs on every node, and a small cluster feels the rest too."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from types import SimpleNamespace

# Only glibc has this function.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_free_memory() -> None:
    """Returns freed pages to the kernel. glibc would keep every page below a block that is still in use."""
    if _malloc_trim:
        _malloc_trim(0)


@contextlib.contextmanager
def without_system_certificates() -> Iterator[None]:
    """Use this to import aiohttp, which would load the certificates into two TLS contexts that are never used."""
    before = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        if before is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = before


@contextlib.contextmanager
def without_package(name: str, stand_in: object = None) -> Iterator[None]:
    """Hides a package, or replaces it, for a library that imports it just in case. Later imports of it work."""
    if name in sys.modules:
        yield
        return
    sys.modules[name] = stand_in  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[name]


def skip_pydantic_plugins() -> None:
    """With its first model, pydantic looks for plugins, which loads 0.7 MiB that nothing else uses."""
    from pydantic import create_model

    with without_package("importlib.metadata", SimpleNamespace(entry_points=lambda **_: ())):
        create_model("First")


def skip_archive_formats() -> None:
    """shutil loads two compression libraries, of 0.3 MiB together, to see which archives it could make."""
    with without_package("bz2"), without_package("lzma"):
        import shutil  # noqa: F401
