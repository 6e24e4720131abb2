"""What the node's resources share of CDI: whether the runtime has it, the devices handed out, and their specs."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Callable, Collection

import msgspec

from hostfit.agent.cdi.specs import CdiDevice
from hostfit.agent.devices.allocation_records import PENDING_SECONDS
from hostfit.agent.options import AgentOptions
from hostfit.agent.state.directory import StateDirectory
from hostfit.agent.state.json_files import JsonFiles
from hostfit.agent.state.saved_config import CDI_DEVICES
from hostfit.api.base import Json
from hostfit.api.names import GROUP
from hostfit.concurrency.tasks import notify
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.host.fs.watch import Watcher
from hostfit.host.fs.write import write_atomically

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
SPEC_PREFIX = f"{GROUP}-"
_UNASKED = "the container runtime has yet to say whether it has CDI"


def remove_specs(cdi_dir: str, keep: Collection[str] = ()) -> None:
    """Without its spec, a container does not start."""
    with contextlib.suppress(OSError):
        for file in os.listdir(cdi_dir):
            if file.startswith(SPEC_PREFIX) and file.removeprefix(SPEC_PREFIX).removesuffix(".json") not in keep:
                os.unlink(os.path.join(cdi_dir, file))


class NodeCdi:
    def __init__(self, options: AgentOptions, watcher: Watcher, state: StateDirectory) -> None:
        self._options = options
        self._state = state
        self._is_needed = asyncio.Event()
        self._runtime_changed = asyncio.Event()
        self._runtime_watch = watcher.root(options.host_root, self._runtime_changed.set)
        self._spec_watch = watcher.root("/", lambda: notify(self.listeners))
        copies = (os.path.join(directory, CDI_DEVICES) for directory in (options.state_dir, options.run_dir))
        self.devices = JsonFiles(CdiDevice, *copies)
        self._added_at = dict.fromkeys(self.devices.items, time.monotonic())
        self.problem: str | None = _UNASKED
        """Why CDI does not work on the node, and the remedy."""
        self.tried = asyncio.Event()
        self.listeners: list[Callable[[], None]] = []
        """They are called when the problem changes, and when a spec appears or disappears."""
        state.listeners.append(self.devices.restore)

    def need(self) -> None:
        """The runtime is asked only once some resource needs CDI."""
        self._is_needed.set()

    async def run(self) -> None:
        await self._is_needed.wait()
        from hostfit.agent.cdi.runtime import RuntimeSilentError, ask_runtime

        self._state.start_using(self._options.cdi_dir)
        self._spec_watch.looking_in(self._options.cdi_dir, f"{SPEC_PREFIX}*.json")
        answer: str | None = None
        has_answered = False
        while True:
            # A runtime takes new settings only when it restarts, and then it makes a new socket.
            self._runtime_watch.start_over()
            try:
                answer = await ask_runtime(self._runtime_watch, self._options.kubelet_root, self._options.pod_uid)
                has_answered, retry = True, None
            except RuntimeSilentError as error:
                answer, retry = answer if has_answered else str(error), RETRY_SECONDS
            if answer != self.problem:
                self.problem = answer
                notify(self.listeners)
            self.tried.set()
            await wait_and_clear(self._runtime_changed, retry)

    def write_spec(self, name: str, spec: Json | None) -> None:
        """None removes it. Raises OSError."""
        path = os.path.join(self._options.cdi_dir, f"{SPEC_PREFIX}{name}.json")
        content = msgspec.json.encode(spec)
        with contextlib.suppress(FileNotFoundError):
            if spec is None:
                os.unlink(path)
            with open(path, "rb") as file:
                if file.read() == content:
                    return
        if spec is not None:
            write_atomically(path, content)

    def put(self, name: str, device: CdiDevice) -> None:
        """Raises OSError."""
        self.devices.put(name, device)
        self._added_at[name] = time.monotonic()

    def prune(self, is_held: Callable[[CdiDevice], bool]) -> bool:
        """Removes the devices that no pod has. Returns whether some are too new to tell."""
        unheld = [name for name, device in self.devices.items.items() if not is_held(device)]
        old = [name for name in unheld if self._added_at.get(name, 0) < time.monotonic() - PENDING_SECONDS]
        for name in old:
            self.remove(name)
        return unheld != old

    def remove(self, name: str) -> None:
        self._added_at.pop(name, None)
        try:
            self.write_spec(name, None)
            self.devices.remove(name)
        except OSError as error:
            log.error("cannot remove the CDI device %s: %s", name, error)

    def keep_only(self, resources: Collection[str]) -> None:
        """Stops the holders of all other resources from restarting. Those may come back, and get their specs again."""
        if devices := self.devices.items:
            remove_specs(self._options.cdi_dir, [name for name, one in devices.items() if one.resource in resources])
