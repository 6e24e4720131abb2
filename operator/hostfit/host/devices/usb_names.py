"""Gives each USB device a stable name: its serial number if that is unique, and otherwise its port."""

import logging
import os
import threading
from collections.abc import Iterable

import msgspec

from hostfit.host.devices.usb import UsbDevice
from hostfit.host.fs.write import write_atomically

log = logging.getLogger(__name__)

MAX_REMEMBERED = 4096


class _Serial(msgspec.Struct, frozen=True):
    port: str
    """The port at which the device that is named by this serial number was last seen."""
    shared: bool = False
    """Whether two devices have had this serial number at once. From then on, it names only the one at `port`."""


class _File(msgspec.Struct):
    version: int
    serials: dict[str, _Serial]


class UsbNames:
    """Cheap devices share serial numbers.

    The first device is remembered, so it keeps its name when a second arrives.
    """

    def __init__(self, path: str, *, read_only: bool = False) -> None:
        self._read_only = read_only
        self._path = path
        self._lock = threading.Lock()
        try:
            with open(path, "rb") as file:
                self._serials = msgspec.json.decode(file.read(), type=_File).serials
        except (OSError, msgspec.DecodeError):
            self._serials = {}

    def name(self, device: UsbDevice, attached: Iterable[UsbDevice]) -> str:
        by_port = f"{device.vendor}:{device.product}@{device.port}"
        if not device.serial:
            return by_port
        by_serial = f"{device.vendor}:{device.product}#{device.serial}"
        ports = {device.port, *(other.port for other in attached if other[1:] == device[1:])}
        with self._lock:
            known = self._serials.get(by_serial)
            if known is None or not known.shared:
                first = known.port if known and known.port in ports else min(ports)
                known = self._remember(by_serial, _Serial(first, shared=len(ports) > 1))
        return by_serial if known.port == device.port else by_port

    def _remember(self, name: str, serial: _Serial) -> _Serial:
        if self._serials.get(name) != serial:
            self._serials[name] = serial
            if len(self._serials) > MAX_REMEMBERED:
                del self._serials[next(iter(self._serials))]
            self._save()
        return serial

    def restore(self) -> None:
        """Writes the file again if it was removed."""
        with self._lock:
            if self._serials and not os.path.exists(self._path):
                self._save()

    def _save(self) -> None:
        if self._read_only:
            return
        try:
            write_atomically(self._path, msgspec.json.encode(_File(1, self._serials)))
        except OSError as error:
            log.warning("cannot save %s: %s", self._path, error.strerror)
