"""A grpcio program in the kubelet's place, which notes when each device list arrives."""

import contextlib
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc

from hostfit.rpc import deviceplugin_pb2 as wire
from hostfit.rpc import deviceplugin_pb2_grpc as rpc
from tests.lab.shell import LabError

PATIENCE_SECONDS = 30


class Listing(NamedTuple):
    arrived: float
    healthy: list[str]


class Stream:
    """A connection to one device plugin, with its ListAndWatch open."""

    def __init__(self, socket):
        self._channel = grpc.insecure_channel(f"unix:{socket}", options=[("grpc.default_authority", "localhost")])
        self._lists = queue.SimpleQueue()
        self.healthy = []
        self.plugin = rpc.DevicePluginStub(self._channel)
        self.plugin.GetDevicePluginOptions(wire.Empty(), timeout=PATIENCE_SECONDS)
        threading.Thread(target=self._follow, args=(self.plugin.ListAndWatch(wire.Empty()),), daemon=True).start()

    def _follow(self, answers):
        with contextlib.suppress(grpc.RpcError):  # Either side has closed it.
            for answer in answers:
                self._lists.put((time.perf_counter(), answer))

    def next_list(self, wanted=lambda healthy: True):
        """The first unread list whose number of healthy devices is wanted."""
        while True:
            arrived, answer = _take(self._lists, "device list")
            self.healthy = [device.ID for device in answer.devices if device.health == "Healthy"]
            if wanted(len(self.healthy)):
                return Listing(arrived, self.healthy)

    def close(self):
        self._channel.close()


class Kubelet(rpc.RegistrationServicer):
    """Serves one plugin."""

    def __init__(self, folder):
        self.folder = folder
        self.stream = None
        self._server = None

    def Register(self, request, context):
        self._endpoints.put(request.endpoint)
        return wire.Empty()

    def start(self):
        """Like the real one, it first removes every socket. Returns the time just before its own appeared."""
        self.stop()
        for socket in self.folder.glob("*.sock"):
            socket.unlink(missing_ok=True)
        self._endpoints = queue.SimpleQueue()
        self._server = grpc.server(ThreadPoolExecutor(1))
        rpc.add_RegistrationServicer_to_server(self, self._server)
        started = time.perf_counter()
        self._server.add_insecure_port(f"unix:{self.folder}/kubelet.sock")
        self._server.start()
        return started

    def first_list(self):
        self.stream = Stream(self.folder / _take(self._endpoints, "registration"))
        return self.stream.next_list(lambda healthy: healthy > 0)

    def stop(self):
        if self.stream:
            self.stream.close()
        if self._server:
            self._server.stop(grace=None).wait()
        self.stream = self._server = None


def _take(items, what):
    try:
        return items.get(timeout=PATIENCE_SECONDS)
    except queue.Empty:
        raise LabError(f"No {what} came within {PATIENCE_SECONDS} s.") from None
