"""The least that a device plugin on grpcio can do: one fixed list, and one fixed answer to Allocate.

Run as `python floor.py DIRECTORY`. It loads hostfit's generated stubs, and nothing else of it.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from hostfit.rpc import deviceplugin_pb2 as wire
from hostfit.rpc import deviceplugin_pb2_grpc as rpc

LIST = wire.ListAndWatchResponse(devices=[{"ID": str(number), "health": "Healthy"} for number in range(21)])
GRANT = {"host_path": "/dev/null", "container_path": "/dev/null", "permissions": "rw"}
ANSWER = wire.AllocateResponse(container_responses=[{"devices": [GRANT]}])


class Floor(rpc.DevicePluginServicer):
    def GetDevicePluginOptions(self, request, context):
        return wire.DevicePluginOptions()

    def ListAndWatch(self, request, context):
        yield LIST
        threading.Event().wait()

    def Allocate(self, request, context):
        return ANSWER


def main(directory):
    server = grpc.server(ThreadPoolExecutor(4))
    rpc.add_DevicePluginServicer_to_server(Floor(), server)
    server.add_insecure_port(f"unix:{directory}/floor.sock")
    server.start()
    with grpc.insecure_channel(f"unix:{directory}/kubelet.sock") as channel:
        request = wire.RegisterRequest(version="v1beta1", endpoint="floor.sock", resource_name="example.com/floor")
        rpc.RegistrationStub(channel).Register(request)
    server.wait_for_termination()


if __name__ == "__main__":
    main(sys.argv[1])
