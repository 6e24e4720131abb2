"""Turns the Events of a remote pod into Events of its local pod."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import msgspec

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.text import printable
from hostfit.core.remote.naming import fingerprint, may_be_remote_pod
from hostfit.core.remote.pods import reference

MAX_MESSAGE = 1024
MAX_NAME = 128
MAX_COUNT = 2**31 - 1
MAX_AGE_SECONDS = 3600
"""Kubernetes' default time to live. The copy of an older Event would have expired here, and must not return."""
BURST = 25
"""The writes that one pod gets at once, as from a kubelet."""
REFILL_SECONDS = 10
# client-go starts so the message of an Event that it rewrites with each repeat.
_COMBINED = "(combined from similar events)"


@dataclass(frozen=True)
class RemoteEvent:
    pod_name: str
    pod_uid: str
    field_path: str
    is_warning: bool
    reason: str
    message: str
    component: str
    count: int
    first: float
    last: float

    @property
    def identity(self) -> str:
        """Events that say the same have the same identity, and become one Event here."""
        message = _COMBINED if self.message.startswith(_COMBINED) else self.message
        return fingerprint([self.pod_uid, self.field_path, self.is_warning, self.reason, message])


def parse_event(body: bytes) -> RemoteEvent | None:
    """Reads an Event of either API. Returns None for the target's own pods, so that their Events take no memory."""
    event = msgspec.json.decode(body)
    about, series = event["involvedObject"], event.get("series") or {}
    if not may_be_remote_pod(about.get("name", "")):
        return None
    first = event.get("firstTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    last = series.get("lastObservedTime") or event.get("lastTimestamp") or first
    component = event.get("source", {}).get("component") or event.get("reportingComponent") or ""
    return RemoteEvent(
        pod_name=about["name"],
        pod_uid=about.get("uid", ""),
        field_path=_plain(about.get("fieldPath", ""), MAX_NAME),
        is_warning=event.get("type") == "Warning",
        reason=_plain(event.get("reason", ""), MAX_NAME),
        message=_plain(event.get("message", "").strip(), MAX_MESSAGE),
        component=_plain(component, MAX_NAME),
        count=max(1, series.get("count") or event.get("count") or 1),
        first=datetime.fromisoformat(first).timestamp(),
        last=datetime.fromisoformat(last).timestamp(),
    )


def _plain(text: str, limit: int) -> str:
    return printable(text[:limit])[:limit]


def merged(events: Iterable[RemoteEvent], pod_uid: str, now: float) -> list[RemoteEvent]:
    """The recent Events of one remote pod, without repeats, oldest first."""
    found: dict[str, RemoteEvent] = {}
    for event in events:
        if event.pod_uid == pod_uid and event.last > now - MAX_AGE_SECONDS:
            same = found.get(event.identity, replace(event, count=0))
            count, first, last = same.count + event.count, min(same.first, event.first), max(same.last, event.last)
            found[event.identity] = replace(same, count=min(count, MAX_COUNT), first=first, last=last)
    return sorted(found.values(), key=lambda event: event.last)


def next_to_copy(events: list[RemoteEvent], copied: dict[str, RemoteEvent]) -> RemoteEvent | None:
    """`copied` has each Event as it was last copied. A new one goes before a repeat, as those may come for ever."""
    behind = [one for one in events if not (old := copied.get(one.identity)) or _is_later(one, old.count, old.last)]
    return min(behind, key=lambda event: event.identity in copied, default=None)


def _is_later(event: RemoteEvent, count: int, last: float) -> bool:
    """The count alone does not tell, since it falls when a kubelet restarts or an Event expires."""
    return event.count > count or int(event.last) > last


def update_of(copy: Json, event: RemoteEvent, target: str) -> Json | None:
    """The patch that brings the Event's copy up to date, if it needs one. Its count never falls."""
    count, last = copy.get("count", 0), copy.get("lastTimestamp")
    if not _is_later(event, count, datetime.fromisoformat(last).timestamp() if last else 0):
        return None
    return _recurrence(replace(event, count=max(count, event.count)), target)


def local_event(event: RemoteEvent, pod: Json, target: str) -> Json:
    metadata = {
        "name": f"{pod['metadata']['name'][:200].rstrip('.-')}.{event.identity}",
        "namespace": pod["metadata"]["namespace"],
        "labels": {names.TARGET: target},
    }
    return kinds.EVENT.manifest(
        metadata,
        involvedObject=reference(pod) | ({"fieldPath": event.field_path} if event.field_path else {}),
        type="Warning" if event.is_warning else "Normal",
        reason=event.reason,
        source={"component": event.component, "host": pod["spec"]["nodeName"]},
        firstTimestamp=_timestamp(event.first),
        **_recurrence(event, target),
    )


def _recurrence(event: RemoteEvent, target: str) -> Json:
    """The fields that change when the Event happens again."""
    message = f"[{target}] {event.message}"[:MAX_MESSAGE]
    return {"message": message, "count": event.count, "lastTimestamp": _timestamp(event.last)}


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class WriteBudget:
    """One pod's token bucket."""

    full_at: float = 0.0

    def wait(self, now: float) -> float:
        """The seconds until the next write is allowed."""
        return max(0.0, self.full_at - now - (BURST - 1) * REFILL_SECONDS)

    def spend(self, now: float) -> None:
        self.full_at = max(self.full_at, now) + REFILL_SECONDS
