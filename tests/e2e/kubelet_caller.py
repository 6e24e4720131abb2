"""Calls a virtual node directly, from inside the lab's network. It reads its calls as JSON, and prints the answers."""

import contextlib
import http.client
import json
import ssl
import sys


def connect(address, identity=None):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if identity:
        tls.load_cert_chain(*identity)
    connection = http.client.HTTPSConnection(address, 10250, context=tls, timeout=10)
    connection.connect()
    return contextlib.closing(connection)


def call(address, path, token=None, identity=None, headers=0, crowd=0):
    """`crowd` is a number of idle connections that are open meanwhile."""
    fields = {f"Filler-{number}": "x" for number in range(headers)}
    try:
        with contextlib.ExitStack() as stack:
            for _ in range(crowd):
                with contextlib.suppress(ssl.SSLError, ConnectionError):
                    stack.enter_context(connect(address))
            connection = stack.enter_context(connect(address, identity))
            connection.request("GET", path, headers=fields | ({"Authorization": f"Bearer {token}"} if token else {}))
            response = connection.getresponse()
            return response.status, response.read().decode()
    except (ssl.SSLError, ConnectionError):
        return 0, "the connection was refused"


if __name__ == "__main__":
    print(json.dumps({name: call(sys.argv[1], **options) for name, options in json.load(sys.stdin).items()}))
