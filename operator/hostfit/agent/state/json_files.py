"""A dictionary that survives the agent, as a directory with one JSON file for each item."""

import contextlib
import logging
import os
import shutil
from typing import Generic, TypeVar

import msgspec

from hostfit.host.fs.write import write_atomically

log = logging.getLogger(__name__)

T = TypeVar("T")
_SUFFIX = ".json"


class JsonFiles(Generic[T]):
    """Each directory gets a copy, so that any one of them may be lost. Keys must be fit to be file names."""

    def __init__(self, form: type[T], *directories: str) -> None:
        self._directories = directories
        self.items: dict[str, T] = {}
        for directory in directories:
            with contextlib.suppress(OSError):
                for name in (name for name in os.listdir(directory) if name.endswith(_SUFFIX)):
                    try:
                        with open(os.path.join(directory, name), "rb") as file:
                            self.items.setdefault(
                                name.removesuffix(_SUFFIX), msgspec.json.decode(file.read(), type=form)
                            )
                    except (OSError, msgspec.DecodeError) as error:
                        log.warning("ignoring %s in %s: %s", name, directory, error)

    def put(self, key: str, item: T) -> None:
        """Raises OSError, and then keeps the old item."""
        if self.items.get(key) != item:
            for path in self._paths(key):
                _write(path, item)
            self.items[key] = item

    def remove(self, key: str) -> None:
        """Raises OSError, and then keeps the item."""
        if key in self.items:
            for path in self._paths(key):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
            del self.items[key]

    def restore(self) -> None:
        """Writes again the files that somebody has removed."""
        for key, item in self.items.items():
            for path in self._paths(key):
                with contextlib.suppress(OSError):  # The state directory reports that it cannot be written.
                    if not os.path.exists(path):
                        _write(path, item)

    def remove_if_empty(self) -> None:
        for directory in () if self.items else self._directories:
            shutil.rmtree(directory, ignore_errors=True)

    def _paths(self, key: str) -> list[str]:
        return [os.path.join(directory, key + _SUFFIX) for directory in self._directories]


def _write(path: str, item: object) -> None:
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    write_atomically(path, msgspec.json.encode(item))
