"""Notices when the agent can no longer write the links that every grant needs."""

import asyncio
import logging
import os
from collections.abc import Callable

from hostfit.agent.options import AgentOptions
from hostfit.agent.state import links, saved_config
from hostfit.concurrency.tasks import notify
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.host.fs.watch import Watcher

log = logging.getLogger(__name__)

# This is polled, because no event says that a filesystem has filled up or turned read-only.
CHECK_SECONDS = 2
# This leaves time to tell the kubelet and the API server why the agent is about to exit.
REPORT_SECONDS = 0.5
NEARLY_FULL_BYTES = 1024 * 1024
PROBE = "probe"


class StateDirectory:
    def __init__(self, options: AgentOptions, watcher: Watcher) -> None:
        self._path = options.state_dir
        self._wake = asyncio.Event()
        self._root = watcher.root(options.host_root, self._wake.set)
        directories = (options.state_dir, options.run_dir, options.cdi_dir, options.plugin_registry)
        self._mounted = [
            directory for directory in directories if options.host_root != "/" and self._is_same_as_on_node(directory)
        ]
        self._unused = {options.cdi_dir, options.plugin_registry}
        self._probe_directory = os.path.join(self._path, links.FOLDER)
        self.problem: str | None = None
        self._detached = False
        self.listeners: list[Callable[[], None]] = []
        """They are called when the problem changes, and when files in the directory appear or disappear."""

    def start_using(self, directory: str) -> None:
        """Until then, what happens to CDI's directory or the kubelet's plugin registry does not concern the agent."""
        if directory in self._unused:
            self._unused.remove(directory)
            self._wake.set()

    def failed(self, error: OSError) -> None:
        """Reports that a link could not be written. The problem lasts until a write in the same place succeeds."""
        path = error.filename2 or error.filename
        if isinstance(path, str) and path.startswith(f"{self._path}/"):
            self._probe_directory = os.path.dirname(path)
        self._wake.set()

    async def run(self, stop: Callable[[], None]) -> None:
        """Calls `stop` if a mounted directory was replaced on the node, as only a new container can mount it."""
        woken = True
        while True:
            self.check(thoroughly=woken)
            if self._detached:
                await asyncio.sleep(REPORT_SECONDS)
                return stop()
            woken = await wait_and_clear(self._wake, CHECK_SECONDS)

    def check(self, *, thoroughly: bool = True) -> None:
        self._root.start_over()
        for name in (links.FOLDER, saved_config.CONFIG):
            self._root.looking_in(self._path, name)
        gone = [one for one in self._mounted if one not in self._unused and not self._is_same_as_on_node(one)]
        problem: str | None
        if gone:
            problem = f"{gone[0]} was removed or replaced, and the agent is restarting to mount it again"
        elif thoroughly or self.problem or not self._seems_writable():
            problem = self._probe()
        else:
            return
        changed, self.problem = problem != self.problem, problem
        if changed:
            log.log(logging.ERROR if problem else logging.INFO, "%s", problem or f"{self._path} is writable again")
        if changed or thoroughly:
            notify(self.listeners)
        self._detached = bool(gone)

    def _is_same_as_on_node(self, directory: str) -> bool:
        try:
            return os.path.samefile(directory, self._root.local(directory))
        except OSError:
            return False

    def _seems_writable(self) -> bool:
        """Checks without writing, which spares a node's flash storage."""
        try:
            space = os.statvfs(self._path)
        except OSError:
            return False
        has_room = space.f_bavail * space.f_frsize > NEARLY_FULL_BYTES and (space.f_favail > 16 or not space.f_files)
        return has_room and os.access(self._path, os.W_OK)

    def _probe(self) -> str | None:
        directory = self._probe_directory
        while directory != self._path and not os.path.lexists(directory):
            directory = os.path.dirname(directory)
        probe = os.path.join(directory, PROBE)
        try:
            os.makedirs(probe, exist_ok=True)
            os.rmdir(probe)
        except OSError as error:
            return f"the agent cannot write to {directory}: {error.strerror}"
        return None
