"""Answers a request to a virtual node, by relaying it to the remote pod's API server."""

import asyncio
import logging
from collections.abc import Mapping
from http import HTTPStatus

from aiohttp import hdrs, web

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.text import printable
from hostfit.core.remote.health import why_refused
from hostfit.core.remote.naming import remote_pod_key
from hostfit.core.remote.pods import annotation, parse
from hostfit.core.remote.streams import StreamRequest, has_container, is_metrics_path, node_action, owns, stream_request
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.multicluster.kubelet_api.auth import authenticate, authorize
from hostfit.multicluster.kubelet_api.splice import splice, upgrade_headers
from hostfit.multicluster.link import TargetLink
from hostfit.multicluster.logs import relay_log
from hostfit.multicluster.session import Session

log = logging.getLogger(__name__)

MAX_STREAMS = 100
"""One whose reader has stalled takes about 2 MiB."""
LINGER_SECONDS = 2
_FLAGS = {"exec": "--exec", "attach": "--exec", "portforward": "--port-forward"}


class KubeletRoutes:
    """An API server shows its user the text of a 400, a 403 or a 502, and hides that of most other errors."""

    def __init__(self, home: Client, links: Mapping[str, TargetLink]) -> None:
        self._home = home
        self._links = links
        self._streams = 0

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            response = await self._answer(request)
        except web.HTTPException as refusal:
            response = web.Response(status=refusal.status, text=refusal.text)
        except ApiError as error:
            response = web.Response(status=HTTPStatus.BAD_GATEWAY, text=printable(error.message))
        # Each request then has its own handshake, so that a change of the client CA takes effect.
        response.force_close()
        if isinstance(response, web.Response) and request.transport:
            # A caller that does not hang up would keep its place for as long as a stream's slow reader may.
            asyncio.get_running_loop().call_later(LINGER_SECONDS, request.transport.abort)
        return response

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        caller = await authenticate(self._home, request)
        wanted = stream_request(request.path, request.rel_url.raw_query_string)
        # A cache may still have an earlier pod of this name.
        body = await self._home.get(kinds.POD, wanted.pod, wanted.namespace) if wanted else None
        pod = parse(body) if body else None
        node = pod["spec"].get("nodeName") if pod else None
        link = next((one for one in self._links.values() if one.node == node and not one.node_problem), None)
        await authorize(self._home, caller, node_action(request.method, request.path, link.node if link else ""))
        if request.method not in ("GET", "POST"):
            raise web.HTTPMethodNotAllowed(request.method, ("GET", "POST"))
        if is_metrics_path(request.path):
            # Monitoring scrapes each node that has an address. Nothing runs on this one.
            return web.Response(text="")
        if not wanted:
            raise web.HTTPNotFound(text="a virtual node serves only logs, exec, attach and port forwarding")
        if not (pod and link):
            raise web.HTTPNotFound(text="no pod of that name is on a virtual node")
        if wanted.container and not has_container(pod, wanted.container):
            raise web.HTTPBadRequest(text=f"the pod has no container {wanted.container} in {link.name}")
        if wanted.is_interactive and hdrs.UPGRADE not in request.headers:
            raise web.HTTPBadRequest(text="Upgrade request required")
        if self._streams >= MAX_STREAMS:
            raise web.HTTPBadGateway(
                text=f"the virtual nodes already relay {MAX_STREAMS} streams, which is their limit"
            )
        log.info("%s opens %s of the pod %s/%s", caller["user"], wanted.subresource, wanted.namespace, wanted.pod)
        self._streams += 1
        try:
            return await _relay(request, wanted, link, pod)
        finally:
            self._streams -= 1


async def _relay(request: web.BaseRequest, wanted: StreamRequest, link: TargetLink, pod: Json) -> web.StreamResponse:
    if (session := link.session) is None:
        cause = why_refused(link.connection.state, wanted.namespace) or "hostfit is connecting to it again"
        raise web.HTTPBadGateway(text=f"{link.name} cannot be reached: {cause}")
    try:
        async with link.connection.while_connected():
            path = wanted.path_for(await _remote_pod(link, session, pod))
            if not wanted.is_interactive:
                return await relay_log(request, session.client, path)
            await _relay_upgraded(request, session.client, path)
    except ApiError as error:
        raise _refusal(error, wanted, link) from None
    # The connection is closed, so aiohttp sends none of this.
    return web.StreamResponse()


async def _relay_upgraded(request: web.BaseRequest, target: Client, path: str) -> None:
    async with target.open(request.method, path, headers=upgrade_headers(request), seconds=None) as response:
        if response.status != HTTPStatus.SWITCHING_PROTOCOLS:
            raise ApiError(0, "the connection was not upgraded, which a proxy in front of the cluster can cause")
        try:
            await splice(request, response)
        finally:
            if request.transport:
                request.transport.close()


async def _remote_pod(link: TargetLink, session: Session, pod: Json) -> Json:
    """Its name comes from the pod's UID, which nobody can edit."""
    key = remote_pod_key(link.source, pod)
    if annotation(pod, names.REMOTE_CLUSTER_ID) == session.survey.cluster_id:
        remote_pod = session.guest(key) or await session.read_guest(key)
        if remote_pod and owns(pod, remote_pod):
            return remote_pod
    raise web.HTTPBadRequest(text=f"the pod is not in {link.name}: it has not arrived yet, or it was deleted there")


def _refusal(error: ApiError, wanted: StreamRequest, link: TargetLink) -> web.HTTPException:
    text = f"{link.name}: {printable(error.message)}"
    if error.status == HTTPStatus.FORBIDDEN:
        if flag := _FLAGS.get(wanted.subresource):
            text += f". If hostfit's account lacks the permission, repeat its `target-account` command and add {flag}"
        return web.HTTPForbidden(text=text)
    is_about_the_pod = error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY)
    return web.HTTPBadRequest(text=text) if is_about_the_pod else web.HTTPBadGateway(text=text)
