"""Carries connections into the lab: `python forwarder.py DESCRIPTOR PORT`.

A socket stays in the network where it was made. This runs in the control plane's network, and inherits a
listening socket from the machine's.
"""

import contextlib
import socket
import sys
import threading


def copy(source, destination):
    try:
        while data := source.recv(256 * 1024):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, destination):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def serve(client, port):
    with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=copy, args=(server, client))
        answers.start()
        copy(client, server)
        answers.join()


def main(descriptor, port):
    listener = socket.socket(fileno=descriptor)
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0], port), daemon=True).start()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
