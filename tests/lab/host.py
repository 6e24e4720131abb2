"""A host of the lab, seen from outside: one process tree with its own network, mounts and process IDs."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

from tests.lab.paths import CHECKOUT, SEARCH_PATH
from tests.lab.shell import LabError, read, run, wait_for, write

NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid"]


class Host:
    """All state is in `folder`, so any process can take over a host that another started."""

    def __init__(self, folder):
        self.folder = folder

    @property
    def pid(self):
        """The ID of the host's first process, or None. An ID that has gone to another process does not count."""
        try:
            pid = int(read(self.folder / "pid"))
            words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        except (ValueError, OSError):
            return None
        return pid if words[-3:-1] == [b"tests.lab.init", bytes(self.folder)] else None

    def boot(self, inherited_files=()):
        (self.folder / "log").mkdir(parents=True, exist_ok=True)
        (self.folder / "running.json").unlink(missing_ok=True)
        write(self.folder / "wanted.json", "{}")
        unshare = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--propagation=private"]
        with (self.folder / "log/init.log").open("a") as log:
            subprocess.run(
                ["setsid", "--fork", *unshare, sys.executable, "-m", "tests.lab.init", self.folder],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=CHECKOUT,
                env={"PATH": SEARCH_PATH},
                pass_fds=inherited_files,
                check=True,
            )
        self.wait_for(f"{self.folder.name} to boot", (self.folder / "running.json").exists, 30)

    def power_off(self):
        """End every process of the host, and wait until they are gone."""
        if not (pid := self.pid):
            return
        with contextlib.suppress(ProcessLookupError), os.fdopen(os.pidfd_open(pid)) as process:
            signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            if not select.select([process], [], [], 60)[0]:
                raise LabError(f"The processes of {self.folder.name} (first: {pid}) outlived SIGKILL by a minute.")

    def run(self, *command, **options):
        return run("nsenter", f"--target={self._live_pid()}", *NAMESPACES, "--", *command, **options)

    def in_network(self):
        """The start of a command line that runs in the host's network, with the machine's files and processes."""
        return ["nsenter", f"--target={self._live_pid()}", "--net", "--"]

    def ip(self, *commands):
        run(*self.in_network(), "ip", "-batch", "-", stdin="\n".join(commands) + "\n")

    def start(self, name, command):
        """Run a service, and run it again a second after each exit."""
        self._want({**self._wanted(), name: [str(word) for word in command]})
        self.wait_for(f"{name} to start", lambda: name in self._running(), 30)

    def stop(self, name):
        self._want({other: command for other, command in self._wanted().items() if other != name})
        self.wait_for(f"{name} to stop", lambda: name not in self._running(), 30)

    def wants(self, name):
        return name in self._wanted()

    def wait_for(self, description, fn, timeout=90):
        """Like shell.wait_for, but errors mean "not yet", and a timeout comes with this host's logs."""
        try:
            return wait_for(description, fn, timeout, interval=0.05, ignore=(LabError, OSError))
        except LabError as error:
            raise LabError(f"{error}\n{self.log_tails()}") from None

    def log_tails(self, lines=15):
        logs = sorted(self.folder.glob("log/*.log"))
        return run("tail", "--verbose", f"--lines={lines}", *logs).stdout if logs else ""

    def _live_pid(self):
        if not (pid := self.pid):
            raise LabError(f"{self.folder.name} is not running. `make lab-up` starts it.")
        return pid

    def _wanted(self):
        return json.loads(read(self.folder / "wanted.json"))

    def _running(self):
        return json.loads(read(self.folder / "running.json"))

    def _want(self, services):
        write(self.folder / "wanted.json", json.dumps(services))
        os.kill(self._live_pid(), signal.SIGHUP)
