"""hostfit's agent, generic-device-plugin and the floor as plain processes, each with a Kubelet and one resource."""

import json
import os
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

from hostfit.api.topologystatus import Assignment
from hostfit.controller.workloads.agent import LEAN_PYTHON
from tests.bench.kubelet import Kubelet
from tests.lab.shell import LabError, write


def plug(path):
    """Makes a device node with the numbers of /dev/null."""
    os.mknod(path, stat.S_IFCHR | 0o600, os.makedev(1, 3))


class Plugin:
    def __init__(self, folder, command, environment):
        self._folder = folder
        self._command = command
        self._environment = {"PATH": os.defpath, **environment}
        self._process = None
        self.kubelet = Kubelet(folder / "plugins")
        self.kubelet.folder.mkdir(parents=True)

    def start(self):
        """Starts it anew beside a waiting kubelet, and returns the seconds to its first list."""
        self.stop()
        self.kubelet.start()
        log = self._folder / "log"
        with log.open("w") as output:
            started = time.perf_counter()
            self._process = subprocess.Popen(
                self._command, env=self._environment, cwd=self._folder, stdout=output, stderr=output
            )
        try:
            return self.kubelet.first_list().arrived - started
        except LabError as error:
            raise LabError(f"{error} The log of {self._folder.name}:\n{log.read_text()[-3000:]}") from None

    @property
    def pid(self):
        return self._process.pid

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        self.kubelet.stop()


def refusing_port(cleanup):
    """A loopback port that is ours and refuses connections, as that of an API server that is down does."""
    holder = cleanup.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def hostfit_agent(folder, pattern, api_port):
    assignment = Assignment(
        name="bench", uid="bench", generation=1, resource_name="hostfit.io/bench", devices=[{"path": pattern}]
    )
    saved = {"version": 1, "node": "bench", "resources": [assignment.to_json()]}
    write(folder / "state/config.json", json.dumps(saved))
    kubeconfig = {
        "current-context": "down",
        "contexts": [{"name": "down", "context": {"cluster": "down", "user": "down"}}],
        "clusters": [{"name": "down", "cluster": {"server": f"https://127.0.0.1:{api_port}"}}],
        "users": [{"name": "down", "user": {"token": "unused"}}],
    }
    write(folder / "kubeconfig", json.dumps(kubeconfig))
    # As in its pod, the settings are variables.
    settings = {
        "NODE": "bench",
        "PORT": "0",
        "KUBELET_ROOT": str(folder),
        "DEVICE_PLUGIN_DIR": f"{folder}/plugins",
        "STATE_DIR": f"{folder}/state",
        "PODRESOURCES_SOCKET": f"{folder}/podresources.sock",
    }
    environment = {f"HOSTFIT_{name}": value for name, value in settings.items()} | {
        "KUBECONFIG": f"{folder}/kubeconfig"
    }
    return Plugin(folder, [sys.executable, "-m", "hostfit", "agent"], environment | _python_settings())


def bare_grpcio_plugin(folder):
    return Plugin(
        folder, [sys.executable, Path(__file__).with_name("floor.py"), folder / "plugins"], _python_settings()
    )


def _python_settings():
    return {"MALLOC_ARENA_MAX": "1", "PYTHONPATH": os.environ.get("PYTHONPATH", ""), **LEAN_PYTHON}


def generic_device_plugin(folder, pattern, program):
    device = {"name": "bench", "groups": [{"paths": [{"path": pattern}]}]}
    command = [
        program,
        "--listen=127.0.0.1:0",
        f"--plugin-directory={folder}/plugins",
        f"--device={json.dumps(device)}",
    ]
    return Plugin(folder, command, {})
