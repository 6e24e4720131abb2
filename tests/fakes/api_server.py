"""The REST verbs and watches of a fake cluster, and the faults that a test can inject into them."""

import asyncio
import math
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jsonpatch
import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.kinds import Kind
from tests.fakes.store import Change, Refusal, Store, key_of, merged, timestamp, with_version


@dataclass(frozen=True)
class Request:
    verb: str
    """As in RBAC: get, list, watch, create, update, patch or delete."""
    kind: Kind
    namespace: str
    name: str
    subresource: str
    params: Mapping[str, str]
    body: Any
    content_type: str
    user: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def selects(self, item: Json) -> bool:
        """Whether a list or watch includes the item. A selector's terms may be `a`, `a=b` and `a!=b`."""
        metadata = item["metadata"]
        return (
            self.namespace in ("", metadata.get("namespace"))
            and _matches(self.params.get("labelSelector", ""), metadata.get("labels", {}).get)
            and _matches(self.params.get("fieldSelector", ""), lambda path: _field(item, path))
        )


def _matches(selector: str, value_of) -> bool:
    for term in filter(None, selector.split(",")):
        name, equals, value = term.partition("=")
        if name.endswith("!"):
            holds = value_of(name[:-1]) != value
        else:
            holds = value_of(name) == value if equals else value_of(name) is not None
        if not holds:
            return False
    return True


def _field(item: Json, path: str) -> str:
    for field in path.split("."):
        item = item.get(field) or {}
    return item or ""


@dataclass(frozen=True)
class Fault:
    delay: float = 0
    """Seconds until the request takes effect. It does so even if its caller has given up by then."""
    status: int | None = None
    """The request has no effect and gets this HTTP status. With 0 it gets no answer."""
    reply_delay: float = 0
    lose_reply: bool = False
    """The request takes effect, and then the connection breaks."""
    disconnect: bool = False
    """The connection breaks at once, and the request still takes effect after its delay."""


@dataclass
class Injection:
    """A fault for the next `times` requests that match. Set `times` to 0 to end it."""

    fault: Fault
    matching: Mapping[str, Any]
    times: float


class Watch:
    def __init__(self, server: "ApiServer", request: Request) -> None:
        self.request = request
        self._server = server
        self._undelivered: list[Json] = []
        self._chunks: asyncio.Queue[bytes | Exception | None] = asyncio.Queue()
        since = int(request.params["resourceVersion"])
        if since < server.compacted_at:
            self.fail(Refusal(410, "too old resource version"))
        for change in server.history:
            if change.version > since:
                self.notice(change)
        self._timeout = asyncio.get_running_loop().call_later(int(request.params["timeoutSeconds"]), self.close)
        server.watches.append(self)

    def notice(self, change: Change) -> None:
        if change.kind is not self.request.kind:
            return
        was_in, is_in = (item is not None and self.request.selects(item) for item in (change.old, change.new))
        if is_in:
            self._undelivered.append({"type": "MODIFIED" if was_in else "ADDED", "object": change.new})
        elif was_in:
            self._undelivered.append({"type": "DELETED", "object": with_version(change.old, change.version)})
        if change.kind not in self._server.paused:
            self.deliver()

    def deliver(self, limit: int | None = None) -> None:
        events = self._undelivered[:limit]
        del self._undelivered[:limit]
        if events:
            self._chunks.put_nowait(b"".join(msgspec.json.encode(event) + b"\n" for event in events))

    def fail(self, refusal: Refusal) -> None:
        """Sends the error as an event, as a server does once it has begun its answer."""
        self._undelivered.append({"type": "ERROR", "object": refusal.status})
        self.deliver()

    def close(self, error: Exception | None = None) -> None:
        if self in self._server.watches:
            self._server.watches.remove(self)
            self._timeout.cancel()
            self._chunks.put_nowait(error)

    async def iter_any(self) -> AsyncIterator[bytes]:
        while chunk := await self._chunks.get():
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk


class ApiServer(Store):
    """It has no schemas, admission, finalizers or garbage collection, and it grants every permission."""

    def __init__(self, name: str = "cluster") -> None:
        super().__init__(name)
        self.requests: list[Request] = []
        self.watches: list[Watch] = []
        self.paused: set[Kind] = set()
        self.compacted_at = 0
        self._injections: list[Injection] = []
        self._pages: dict[str, tuple[int, list[Json]]] = {}
        self.listeners.append(self._notify_watches)

    def inject(self, fault: Fault, times: float = math.inf, **matching: Any) -> Injection:
        """`matching` names fields of Request, such as `verb="create", subresource="binding"`."""
        self._injections.append(Injection(fault, matching, times))
        return self._injections[-1]

    def fault_for(self, request: Request) -> Fault:
        for injection in self._injections:
            if injection.times > 0 and _has(request, injection.matching):
                injection.times -= 1
                return injection.fault
        return Fault()

    def received(self, **matching: Any) -> list[Request]:
        return [request for request in self.requests if _has(request, matching)]

    def pause_watches(self, kind: Kind) -> None:
        """The watches of the kind look healthy and send no event, so that its caches lag."""
        self.paused.add(kind)

    def deliver(self, kind: Kind, limit: int | None = None) -> None:
        """Sends each paused watch of the kind the events that it has missed, or the first few of them."""
        for watch in self.watches:
            if watch.request.kind is kind:
                watch.deliver(limit)

    def resume_watches(self, kind: Kind) -> None:
        self.paused.discard(kind)
        self.deliver(kind)

    def break_watches(self) -> None:
        for watch in list(self.watches):
            watch.close(ConnectionResetError("connection reset by peer"))

    def stall_watches(self) -> None:
        """The open watches hang: they send nothing more, and do not end at their timeout."""
        self.watches.clear()

    def compact(self) -> None:
        """Forgets the history, so that a watch from an earlier version gets 410 Gone."""
        self.compacted_at, self.history = self.version, []

    def _notify_watches(self, change: Change) -> None:
        for watch in self.watches:
            watch.notice(change)

    def handle(self, request: Request) -> Json:
        """Any verb but watch. Raises Refusal."""
        match request.verb:
            case "get":
                return self.get(request.kind, request.key)
            case "list":
                return self._list(request)
            case "create" if request.subresource == "binding":
                return self._bind(request)
            case "create" if request.subresource == "eviction":
                return self._evict(request)
            case "create" if request.kind is kinds.ACCESS_REVIEW:
                return {"status": {"allowed": True}}
            case "create":
                return request.body if "dryRun" in request.params else self.create(request.kind, request.body)
            case "update":
                return self._update(request, request.body)
            case "patch":
                return self._patch(request)
            case "delete":
                return self._delete(request)
        raise NotImplementedError(request.verb)

    def _list(self, request: Request) -> Json:
        if token := request.params.get("continue"):
            version, items = self._pages[token]
        else:
            version, items = self.version, sorted(filter(request.selects, self.all(request.kind)), key=key_of)
        limit, metadata = int(request.params.get("limit", len(items))), {"resourceVersion": str(version)}
        if items[limit:]:
            token = metadata["continue"] = str(len(self._pages))
            self._pages[token] = (version, items[limit:])
        return {"metadata": metadata, "items": items[:limit]}

    def _patch(self, request: Request) -> Json:
        if "apply-patch" in request.content_type and request.key not in self.objects[request.kind]:
            return self.create(request.kind, request.body)
        old = self.get(request.kind, request.key)
        if "strategic" in request.content_type:
            return self.update(request.kind, merged(old, _with_merged_conditions(old, request.body)))
        if "json-patch" not in request.content_type:
            return self._update(request, merged(old, request.body))
        try:
            return self._update(request, merged({}, jsonpatch.apply_patch(old, request.body)))
        except jsonpatch.JsonPatchException as error:
            raise Refusal(422, str(error)) from None

    def _update(self, request: Request, new: Json) -> Json:
        """The status subresource writes only the status, and the main resource everything else."""
        old = self.get(request.kind, request.key)
        if request.subresource == "status":
            preconditions = {field: new["metadata"].get(field) for field in ("uid", "resourceVersion")}
            if request.kind is kinds.POD:
                preconditions["annotations"] = new["metadata"].get("annotations")
            new = old | {"metadata": merged(old["metadata"], preconditions), "status": new["status"]}
        elif "status" in old:
            new = new | {"status": old["status"]}
        return self.update(request.kind, new)

    def _bind(self, request: Request) -> Json:
        pod, binding = self.get(kinds.POD, request.key), request.body
        if binding["metadata"]["uid"] != pod["metadata"]["uid"]:
            raise Refusal(409, "the UID in the precondition does not match")
        if pod["spec"].get("nodeName"):
            raise Refusal(409, f"pod {request.name} is already assigned to node {pod['spec']['nodeName']!r}")
        patch = {
            "metadata": {"annotations": binding["metadata"].get("annotations", {})},
            "spec": {"nodeName": binding["target"]["name"]},
            "status": {"conditions": [{"type": "PodScheduled", "status": "True"}]},
        }
        self.patch(kinds.POD, request.key, patch)
        return {"kind": "Status", "code": 201}

    def _evict(self, request: Request) -> Json:
        """It knows no budgets, so inject a 429 for one."""
        if "dryRun" in request.params:
            return self.get(kinds.POD, request.key)
        return self._delete(replace(request, body={"gracePeriodSeconds": None} | request.body["deleteOptions"]))

    def _delete(self, request: Request) -> Json:
        item, grace = self.get(request.kind, request.key), request.body["gracePeriodSeconds"]
        if request.body["preconditions"]["uid"] != item["metadata"]["uid"]:
            raise Refusal(409, "the UID in the precondition does not match")
        has_kubelet = request.kind is kinds.POD and item["spec"].get("nodeName")
        if has_kubelet and grace != 0 and item["status"].get("phase") not in ("Succeeded", "Failed"):
            terminating = {"deletionTimestamp": timestamp(), "deletionGracePeriodSeconds": grace or 30}
            return self.patch(kinds.POD, request.key, {"metadata": terminating})
        return self.delete(request.kind, request.key)


def _with_merged_conditions(old: Json, patch: Json) -> Json:
    """Turns a strategic merge patch of a pod's status into a plain one."""
    conditions = (*old.get("status", {}).get("conditions", ()), *patch["status"].get("conditions", ()))
    latest = {condition["type"]: condition for condition in conditions}.values()
    return patch | {"status": patch["status"] | {"conditions": [c for c in latest if "$patch" not in c]}}


def _has(request: Request, fields: Mapping[str, Any]) -> bool:
    return all(getattr(request, field) == value for field, value in fields.items())
