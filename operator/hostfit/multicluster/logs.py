"""Relays a remote pod's log, and serves the operator's route /logs, which does not check who reads it."""

import hmac
from collections.abc import Mapping

from aiohttp import web

from hostfit.api import kinds, names
from hostfit.api.clustertarget import ClusterTarget
from hostfit.core.remote.health import Fault
from hostfit.core.remote.pods import annotation, parse
from hostfit.kube.access import Access
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.multicluster.credentials import access_by, kubeconfig_in, secret_data

LOGS_PATH = "/logs/{namespace}/{name}"
_OPTIONS = ("container", "follow", "previous", "tailLines", "timestamps", "sinceSeconds")


class LogRelay:
    """It keeps no state, so any replica can answer."""

    def __init__(self, home: Client, namespace: str) -> None:
        self._home = home
        self._namespace = namespace

    async def handle(self, request: web.Request) -> web.StreamResponse:
        namespace, name = request.match_info["namespace"], request.match_info["name"]
        try:
            body = await self._home.get(kinds.POD, name, namespace)
            pod = parse(body) if body else None
            # Only someone who may read the pod knows its remote pod's UID.
            uid = annotation(pod, names.REMOTE_UID) if pod else ""
            if not (pod and uid and hmac.compare_digest(uid.encode(), request.query.get("uid", "").encode())):
                raise web.HTTPNotFound(text="no pod of that name and UID runs in another cluster")
            async with Client(await self._access(annotation(pod, names.TARGET)), names.OPERATOR) as target:
                remote_name = annotation(pod, names.REMOTE_POD)
                body = await target.get(kinds.POD, remote_name, namespace) if remote_name else None
                # Users can edit the annotations, so those alone must not give access to another pod's log.
                if not body or annotation(parse(body), names.SOURCE_UID) != pod["metadata"]["uid"]:
                    raise web.HTTPNotFound(text="the pod is no longer in the other cluster")
                params = {option: request.query[option] for option in _OPTIONS if option in request.query}
                return await relay_log(request, target, kinds.POD.path(remote_name, namespace, "log"), params)
        except ApiError as error:
            return web.Response(status=error.status if 400 <= error.status < 500 else 502, text=error.message)

    async def _access(self, name: str) -> Access:
        if not (name and (body := await self._home.get(kinds.CLUSTER_TARGET, name))):
            raise web.HTTPNotFound(text=f"there is no ClusterTarget {name}")
        wanted = ClusterTarget.model_validate_json(body).spec.kubeconfig_secret
        secret = await self._home.get(kinds.SECRET, wanted.name, self._namespace)
        access = access_by(kubeconfig_in(secret_data(secret) if secret else None, wanted, self._namespace))
        if isinstance(access, Fault):
            raise web.HTTPBadGateway(text=access.message)
        return access


async def closed_route(_: web.Request) -> web.Response:
    return web.Response(status=403, text="this route is closed: use kubectl logs")


async def relay_log(
    request: web.BaseRequest, target: Client, path: str, params: Mapping[str, str] | None = None
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    response.force_close()
    try:
        async with target.open("GET", path, params=params, seconds=None) as log:
            await response.prepare(request)
            async for chunk in log.content.iter_any():
                await response.write(chunk)
    except BaseException:
        # Abort the connection, so that a truncated log does not look complete.
        if response.prepared and request.transport:
            request.transport.abort()
        raise
    return response
