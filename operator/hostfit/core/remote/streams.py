"""Turns a request to the kubelet's API into the same request to a target's API server."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.core.remote.pods import annotation, containers

_NAME = "[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?"
_PATH = re.compile(
    rf"/(?P<route>containerLogs|exec|attach|portForward)/(?P<namespace>{_NAME})/(?P<pod>{_NAME})(/(?P<container>{_NAME}))?"
)
_SUBRESOURCES = {"containerLogs": "log", "exec": "exec", "attach": "attach", "portForward": "portforward"}
_LOG_OPTIONS = ("follow", "previous", "timestamps", "sinceSeconds", "sinceTime", "tailLines", "limitBytes", "stream")
_SWITCHES = {"input": "stdin", "output": "stdout", "error": "stderr", "tty": "tty"}
# For each subresource, the kubelet's parameters and what an API server calls them.
_PARAMETERS = {
    "log": {name: name for name in _LOG_OPTIONS},
    "exec": {**_SWITCHES, "command": "command"},
    "attach": _SWITCHES,
    "portforward": {"port": "ports"},
}


@dataclass(frozen=True)
class StreamRequest:
    subresource: str
    namespace: str
    pod: str
    container: str
    """It is empty for port forwarding."""
    query: str

    @property
    def is_interactive(self) -> bool:
        return self.subresource != "log"

    def path_for(self, remote_pod: Json) -> str:
        """Any parameter that a kubelet does not know is dropped, so that a caller cannot choose another container."""
        renamed = _PARAMETERS[self.subresource]
        # A command's arguments are bytes, and need not be UTF-8.
        given = parse_qsl(self.query, keep_blank_values=True, errors="surrogateescape")
        query = [("container", self.container)] if self.container else []
        query += [(renamed[name], value) for name, value in given if name in renamed and _has_effect(name, value)]
        path = kinds.POD.path(remote_pod["metadata"]["name"], self.namespace, self.subresource)
        return f"{path}?{urlencode(query, errors='surrogateescape')}"


def _has_effect(name: str, value: str) -> bool:
    if name in _SWITCHES:
        return value == "1"
    # A target may lack the feature that splits a log into streams.
    return (name, value) != ("stream", "All")


def stream_request(path: str, query: str) -> StreamRequest | None:
    """Returns None for a route that the virtual node does not serve."""
    match = _PATH.fullmatch(path)
    if not match or bool(match["container"]) == (match["route"] == "portForward"):
        return None
    return StreamRequest(
        _SUBRESOURCES[match["route"]], match["namespace"], match["pod"], match["container"] or "", query
    )


def is_metrics_path(path: str) -> bool:
    return path == "/metrics" or path.startswith("/metrics/")


def node_action(method: str, path: str, node: str) -> Json:
    """What a caller must be allowed to do, for a SubjectAccessReview.

    A kubelet lets `get` open a WebSocket to run a command. Here that always takes `create`.
    """
    request = stream_request(path, "")
    verb = "get" if method == "GET" and not (request and request.is_interactive) else "create"
    subresource = "metrics" if is_metrics_path(path) else "proxy"
    return {"verb": verb, "version": "v1", "resource": "nodes", "subresource": subresource, "name": node}


def has_container(pod: Json, name: str) -> bool:
    """A container that the target has injected is not the pod's."""
    return any(container["name"] == name for container in containers(pod["spec"]))


def owns(pod: Json, remote_pod: Json) -> bool:
    """Each must name the other. Users can edit the annotations here, and the target's administrators those there."""
    named = (annotation(remote_pod, names.SOURCE_UID), annotation(pod, names.REMOTE_UID))
    return named == (pod["metadata"]["uid"], remote_pod["metadata"]["uid"])
