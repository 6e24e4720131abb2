"""Calls a virtual node directly, from inside the lab's network. It reads its calls as JSON, and prints the answers."""

import http.client
import json
import ssl
import sys


def call(address, path, method="GET", token=None, identity=None):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if identity:
        tls.load_cert_chain(*identity)
    connection = http.client.HTTPSConnection(address, 10250, context=tls, timeout=10)
    try:
        connection.request(method, path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (ssl.SSLError, ConnectionError):
        return 0, "the handshake was refused"


if __name__ == "__main__":
    print(json.dumps({name: call(sys.argv[1], **options) for name, options in json.load(sys.stdin).items()}))
