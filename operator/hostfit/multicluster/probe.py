"""Probes a target for its identity, whether it runs hostfit's scheduler, and which RBAC permissions we have."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial

import msgspec

from hostfit.api import kinds, names
from hostfit.core.remote.health import Fault, TargetInfo, absence_of
from hostfit.core.remote.permissions import (
    IDENTITY_NAMESPACE,
    IN_NAMESPACE,
    TO_COPY_EVENTS,
    TO_JUDGE_NODES,
    TargetPermission,
)
from hostfit.kube.client import Client, Page
from hostfit.kube.errors import ApiError

REQUEST_TIMEOUT_SECONDS = 6
GRANTED_RECHECK_SECONDS = 30
DENIED_RECHECK_SECONDS = 5


async def cluster_id(client: Client) -> str:
    body = await client.request("GET", kinds.NAMESPACE.path(IDENTITY_NAMESPACE), seconds=REQUEST_TIMEOUT_SECONDS)
    return str(msgspec.json.decode(body)["metadata"]["uid"])


def fault_of(error: ApiError) -> Fault:
    if error.status == 401:
        return Fault("CredentialsRefused", f"the cluster refuses the credentials: {error}", answers=True)
    if error.status == 403:
        return Fault("RightsMissing", str(error), answers=True)
    return Fault("Unreachable", str(error))


async def first_denied(client: Client, permissions: Sequence[TargetPermission], namespace: str = "") -> str | None:
    for permission in permissions:
        for verb in permission.verbs:
            asked = {"namespace": namespace, "verb": verb, "group": permission.kind.group}
            asked |= {"resource": permission.kind.plural, "subresource": permission.subresource}
            review = kinds.ACCESS_REVIEW.manifest({}, spec={"resourceAttributes": asked})
            reply = await client.request(
                "POST", kinds.ACCESS_REVIEW.path(), body=review, seconds=REQUEST_TIMEOUT_SECONDS
            )
            if not msgspec.json.decode(reply)["status"]["allowed"]:
                return f"{verb} {permission.resource}"
    return None


class TargetProber:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._checked: dict[str, tuple[str | None, float]] = {}
        self._concurrency = asyncio.Semaphore(8)

    async def survey(self, namespaces: Collection[str]) -> TargetInfo:
        """Raises ApiError."""
        try:
            return await self._survey(namespaces)
        except (msgspec.DecodeError, LookupError, TypeError):
            raise ApiError(0, f"{self._client.access.server} does not answer as Kubernetes does") from None

    def doubt(self) -> None:
        """Forgets the cached problems, so that the next probe checks them again."""
        self._checked = {name: found for name, found in self._checked.items() if not found[0]}

    async def _survey(self, namespaces: Collection[str]) -> TargetInfo:
        identity = await cluster_id(self._client)
        policies = await self._read(kinds.TOPOLOGY_POLICY.path(), limit="1")
        has_hostfit = bool(policies and msgspec.json.decode(policies, type=Page).items)
        has_class = bool(await self._read(kinds.PRIORITY_CLASS.path(names.GUEST_CLASS)))
        problems = await self._problems(self._namespace_problem, namespaces)
        usable = [namespace for namespace, problem in problems.items() if problem is None]
        denied = await self._problems(self._events_problem, usable)
        without_events = frozenset(filter(denied.get, usable))
        cannot_judge = None if has_hostfit else await self._cached("nodes", self._judging_problem)
        return TargetInfo(identity, has_hostfit, has_class, problems, cannot_judge, without_events)

    async def _read(self, path: str, **params: str) -> bytes | None:
        try:
            return await self._client.request("GET", path, params=params, seconds=REQUEST_TIMEOUT_SECONDS)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return None

    async def _problems(
        self, check: Callable[[str], Awaitable[str | None]], namespaces: Collection[str]
    ) -> dict[str, str | None]:
        checks = (self._cached(f"{check.__name__}/{one}", partial(check, one)) for one in namespaces)
        return dict(zip(namespaces, await asyncio.gather(*checks), strict=True))

    async def _cached(self, key: str, check: Callable[[], Awaitable[str | None]]) -> str | None:
        problem, valid_until = self._checked.get(key, (None, 0.0))
        if time.monotonic() >= valid_until:
            async with self._concurrency:
                problem = await check()
            seconds = DENIED_RECHECK_SECONDS if problem else GRANTED_RECHECK_SECONDS
            self._checked[key] = (problem, time.monotonic() + seconds)
        return problem

    async def _events_problem(self, namespace: str) -> str | None:
        return await first_denied(self._client, TO_COPY_EVENTS, namespace)

    async def _judging_problem(self) -> str | None:
        denied = await first_denied(self._client, TO_JUDGE_NODES)
        if not denied:
            return None
        return f"no TopologyPolicy is seen there, and the ServiceAccount may not {denied} in the whole cluster"

    async def _namespace_problem(self, namespace: str) -> str | None:
        caveat = ""
        try:
            await self._client.request("GET", kinds.NAMESPACE.path(namespace), seconds=REQUEST_TIMEOUT_SECONDS)
        except ApiError as error:
            if error.status == 404:
                return absence_of(namespace)
            if error.status != 403:
                raise
            caveat = ", or that namespace does not exist"
        denied = await first_denied(self._client, IN_NAMESPACE, namespace)
        return denied and f"the ServiceAccount may not {denied} in the namespace {namespace} there{caveat}"
