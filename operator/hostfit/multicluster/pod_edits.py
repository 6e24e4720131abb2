"""Applies a pod's edits to its remote pod, and records an Event for each one that cannot follow."""

import time
from dataclasses import dataclass
from http import HTTPStatus

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.text import printable
from hostfit.core.remote.edits import PodEdit, edits_of
from hostfit.core.remote.naming import fingerprint
from hostfit.core.remote.pods import key_of, reference
from hostfit.kube.client import NOT_LEADING
from hostfit.kube.errors import ApiError
from hostfit.kube.events import record_event
from hostfit.multicluster.link import TargetLink
from hostfit.multicluster.session import Session

RETRY_SECONDS = 30
_NO_REFUSAL = (0, HTTPStatus.NOT_FOUND, HTTPStatus.TOO_MANY_REQUESTS, NOT_LEADING)


@dataclass
class _Attempt:
    value: str
    retry_at: float = 0.0
    obstacle: str | None = None
    has_event: bool = False


class PodEdits:
    def __init__(self, link: TargetLink) -> None:
        self._link = link
        self._attempts: dict[str, dict[str, _Attempt]] = {}
        """For each pod and subject, the last value that was sent. The same one is sent again only after a pause."""

    def forget(self, key: str) -> None:
        self._attempts.pop(key, None)

    async def follow(self, session: Session, pod: Json, remote_pod: Json) -> float | None:
        """Returns the seconds after which to look again, if a patch or an Event may not have worked."""
        retries = []
        for edit in edits_of(pod, remote_pod, session.source):
            attempts, value = self._attempts.setdefault(key_of(remote_pod), {}), fingerprint(edit.value)
            if (attempt := attempts.get(edit.subject)) is None or attempt.value != value:
                attempt = attempts[edit.subject] = _Attempt(value)
            if attempt.retry_at > time.monotonic():
                attempt.obstacle = attempt.obstacle or "that cluster accepts it, and then undoes it"
            else:
                attempt.obstacle = await _apply(session, remote_pod, edit) or edit.obstacle
                attempt.retry_at = time.monotonic() + RETRY_SECONDS
            if attempt.obstacle and not attempt.has_event:
                attempt.has_event = await self._report(pod, edit.subject, attempt)
            retries += [attempt.retry_at] if edit.patch or not attempt.has_event else []
        return min(retries) - time.monotonic() if retries else None

    async def _report(self, pod: Json, subject: str, attempt: _Attempt) -> bool:
        link, once = self._link, f"{subject}/{attempt.value}"
        message = f"the edit of {subject} does not reach the pod in {link.name}: {attempt.obstacle}"
        return await record_event(link.home, reference(pod), "EditNotFollowed", message, warning=True, once=once)


async def _apply(session: Session, remote_pod: Json, edit: PodEdit) -> str | None:
    """Returns the target's refusal, if any."""
    name, namespace = remote_pod["metadata"]["name"], remote_pod["metadata"]["namespace"]
    try:
        if edit.patch:
            session.guests[namespace].remember(await session.client.patch(kinds.POD, name, edit.patch, namespace))
    except ApiError as error:
        # A webhook may refuse with any status, and must not hold back the other edits.
        if error.status in _NO_REFUSAL:
            raise
        return printable(error.message)
    return None
