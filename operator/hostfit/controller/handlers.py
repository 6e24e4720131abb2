"""The operator's kopf handlers. `hostfit operator` runs them in a pod, and a developer runs them with

    kopf run --all-namespaces -m hostfit.controller.handlers

Each kind that users write has one handler. It puts the event's body into the kind's cache and enqueues the object for
the kind's reconciler. Every replica handles events, and only the leader runs the queues, which retry with a backoff.

They are all `on.event` handlers, because kopf's other handlers write finalizers or annotations to users' objects.

TopologyStatus is our fourth kind, and has a plain informer in cache/cluster.py. Each node rewrites its own as pods come
and go, and kopf would copy and compare the whole body each time.
"""

import signal
from typing import Any

import kopf

from hostfit.api.names import GROUP, VERSION
from hostfit.controller.development import development_install
from hostfit.controller.kopf_session import open_kopf_session
from hostfit.controller.operator import Operator
from hostfit.controller.replica import Replica
from hostfit.errors import HostfitError
from hostfit.kube.access import Access, find_access


@kopf.on.startup()
async def configure(*, settings: kopf.OperatorSettings, **_: Any) -> None:
    # The reconcilers record their own Events, and the replicas elect their leader with a Lease.
    settings.posting.enabled = False
    settings.peering.standalone = True
    # Scanning would need permission to list all CRDs and namespaces.
    settings.scanning.disabled = True
    settings.watching.server_timeout = 60
    settings.watching.client_timeout = 70
    settings.watching.connect_timeout = 10
    # A watch that keeps failing is listed again each time.
    settings.watching.reconnect_backoff = 0.5
    # After its last backoff kopf would end the process. The liveness probe decides that instead.
    settings.networking.error_backoffs = [1] * 10 + [5] * 1000


@kopf.on.startup(errors=kopf.ErrorsMode.PERMANENT)
async def start_operator(*, memo: kopf.Memo, **_: Any) -> None:
    """Returns once the caches are in sync. kopf discovers kinds only once, and by then ours are known to be served."""
    try:
        # `hostfit operator` passes in a replica that it has built from its flags.
        if "replica" not in memo:
            memo.replica = await _development_replica()
        memo.operator = await memo.replica.start()
    except HostfitError as error:
        raise kopf.PermanentError(str(error)) from None


@kopf.on.login()
async def login(*, memo: kopf.Memo, **_: Any) -> kopf.AiohttpSession:
    """Gives kopf the credentials that the rest of the operator uses."""
    access: Access = memo.replica.access
    return kopf.AiohttpSession(server=access.server, aiohttp_session=open_kopf_session(access))


@kopf.on.event(GROUP, VERSION, "hostpathdevices")
async def host_path_device_event(*, event: kopf.RawEvent, name: str | None, memo: kopf.Memo, **_: Any) -> None:
    """The queue calls reconcilers/hostpathdevice.py."""
    operator: Operator = memo.operator
    operator.cache_event(operator.fleet.devices, event)
    operator.device_queue.add(str(name))


@kopf.on.event(GROUP, VERSION, "topologypolicies")
async def topology_policy_event(*, event: kopf.RawEvent, name: str | None, memo: kopf.Memo, **_: Any) -> None:
    """The queue calls reconcilers/topologypolicy.py."""
    operator: Operator = memo.operator
    operator.cache_event(operator.fleet.policies, event)
    operator.policy_queue.add(str(name))


@kopf.on.event(GROUP, VERSION, "clustertargets")
async def cluster_target_event(*, event: kopf.RawEvent, name: str | None, memo: kopf.Memo, **_: Any) -> None:
    """The queue calls reconcilers/clustertarget.py."""
    operator: Operator = memo.operator
    operator.cache_event(operator.targets.informer, event)
    operator.targets.queue.add(str(name))


@kopf.on.cleanup(errors=kopf.ErrorsMode.PERMANENT)
async def stop_operator(*, memo: kopf.Memo, **_: Any) -> None:
    """Stops the reconcilers and releases the Lease, so that another replica takes over at once."""
    await memo.replica.stop()


async def _development_replica() -> Replica:
    access = find_access()
    install = await development_install(access)
    # Under `kopf run`, only a signal stops kopf.
    return Replica(access, install.options, install=install, on_failure=lambda: signal.raise_signal(signal.SIGTERM))
