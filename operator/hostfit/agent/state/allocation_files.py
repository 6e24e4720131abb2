"""Saves allocation records across restarts of the agent.

They are in /run, as inodes and device numbers last one boot.
"""

import contextlib
import logging
import os
import shutil
from collections.abc import Mapping

import msgspec

from hostfit.agent.devices.allocation_records import AllocationRecord
from hostfit.agent.devices.footprints import GrantedFile
from hostfit.host.block.uses import BLOCK_USES
from hostfit.host.devices.device import digest
from hostfit.host.fs.write import write_atomically

log = logging.getLogger(__name__)

RECORDS_DIR = "holds"
REPLUGS_DIR = "replugs"


class _File(msgspec.Struct):
    resource: str
    id: str
    path: str
    parts: dict[str, GrantedFile]
    exclusive: bool
    holder: str | None
    dropped: frozenset[str]
    assumed: bool = False


class AllocationRecordFiles:
    """Each record has its own file, so that an allocation writes little."""

    def __init__(self, run_dir: str) -> None:
        self._run_dir = run_dir
        self._directory = os.path.join(run_dir, RECORDS_DIR)
        self._saved: dict[str, dict[str, AllocationRecord]] = {}
        self._last_error = ""

    def load(self) -> dict[str, dict[str, AllocationRecord]]:
        """Returns the records by resource name and device ID."""
        with contextlib.suppress(OSError):
            for name in os.listdir(self._directory):
                try:
                    with open(os.path.join(self._directory, name), "rb") as file:
                        found = msgspec.json.decode(file.read(), type=_File)
                except (OSError, msgspec.DecodeError) as error:
                    log.warning("ignoring %s in %s: %s", name, self._directory, error)
                    continue
                record = AllocationRecord(
                    found.path, found.parts, found.exclusive, found.holder, found.dropped, found.assumed
                )
                self._saved.setdefault(found.resource, {})[found.id] = record
        return {resource: dict(records) for resource, records in self._saved.items()}

    def has(self, resource: str, name: str, record: AllocationRecord) -> bool:
        return resource in self._saved and self._saved[resource].get(name) == record

    def save(self, resource: str, records: Mapping[str, AllocationRecord]) -> None:
        """Writes what has changed. A failure leaves the links as the only record, and the next call tries again."""
        if self._saved and not os.path.isdir(self._directory):
            self._saved = {}
        saved = self._saved.get(resource, {})
        if saved == records:
            return
        now = self._saved[resource] = dict(saved)
        for name in saved.keys() | records.keys():
            try:
                if name not in records:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(self._path(resource, name))
                    del now[name]
                elif saved.get(name) != records[name]:
                    self._write(resource, name, records[name])
                    now[name] = records[name]
            except (OSError, UnicodeError) as error:
                if str(error) != self._last_error:
                    log.error("cannot save the record of %s (%s) in %s: %s", name, resource, self._directory, error)
                self._last_error = str(error)
        if not now:
            del self._saved[resource]

    def _write(self, resource: str, name: str, record: AllocationRecord) -> None:
        content = _File(
            resource,
            name,
            record.path,
            dict(record.parts),
            record.exclusive,
            record.holder,
            record.dropped,
            record.assumed,
        )
        os.makedirs(self._directory, 0o700, exist_ok=True)
        write_atomically(self._path(resource, name), msgspec.json.encode(content))

    def erase(self) -> None:
        self._saved = {}
        for directory in (RECORDS_DIR, REPLUGS_DIR):
            shutil.rmtree(os.path.join(self._run_dir, directory), ignore_errors=True)
        for name in (BLOCK_USES, f"{BLOCK_USES}.new"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self._run_dir, name))

    def _path(self, resource: str, name: str) -> str:
        return os.path.join(self._directory, f"{digest(resource)}-{name}.json")
