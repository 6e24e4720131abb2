"""Asks one target whether it can run one pod. Each request is its own task, so a slow target delays no other."""

import asyncio
import logging
import time
from collections.abc import Callable

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.full_pod import decode_full_pod
from hostfit.core.remote.accounts import remote_account
from hostfit.core.remote.health import CONNECTING, why_refused
from hostfit.core.remote.naming import remote_pod_key
from hostfit.core.remote.pods import held_on, key_of, why_unschedulable
from hostfit.core.remote.references import references
from hostfit.core.remote.remote_pod import release
from hostfit.errors import HostfitError
from hostfit.kube.errors import ApiError
from hostfit.multicluster.fallback_scheduler import FallbackScheduler, Unschedulable
from hostfit.multicluster.link import TargetLink
from hostfit.multicluster.session import Session

log = logging.getLogger(__name__)

CANDIDATE_TIMEOUT_SECONDS = 15


class CandidateRequest:
    def __init__(self, link: TargetLink, pod: Json, on_answer: Callable[[], None]) -> None:
        self.link = link
        self.key = remote_pod_key(link.source, pod)
        self.session = link.session
        self.node: str | None = None
        """The node in the target that can run the pod."""
        self.answered_at = 0.0
        self.refusal = link.node_problem or why_refused(link.connection.state, pod["metadata"]["namespace"])
        self._pod = pod
        self._account = remote_account(link.spec, pod)
        self._on_answer = on_answer
        self._reservation = f"offer {self.key}"
        self._task: asyncio.Task[None] | None = None
        if self.session is None:
            self.refusal = self.refusal or CONNECTING.message
        elif not self.refusal:
            self._task = self.session.spawn(self._run(self.session))
            self._task.add_done_callback(lambda _: self.end("the connection to the cluster has ended"))

    def end(self, cause: str) -> None:
        """Withdraws the request.

        PodSync then starts the candidate if the pod is bound to this target, and deletes it otherwise.
        """
        self.node, self.refusal = None, self.refusal or cause
        if self._task:
            self._task.cancel()
        self._on_answer()

    async def prepare(self) -> str:
        """Copies the pod's ConfigMaps and Secrets, and confirms that its node is still reserved.

        Returns the candidate's UID, or "" if the target has no candidate. Raises HostfitError.
        """
        assert self.session
        self.session.copies.use(self._reservation, references(self._pod))
        await self.session.copies.make(self._reservation)
        if self.session.judge:
            return ""
        candidate = await self.session.read_guest(self.key)
        if not (candidate and held_on(candidate)):
            raise Unschedulable("it no longer holds a node for the pod")
        return str(candidate["metadata"]["uid"])

    async def _run(self, session: Session) -> None:
        try:
            async with asyncio.timeout(CANDIDATE_TIMEOUT_SECONDS) as limit, self.link.turns.of(self.key):
                if self.key in self.link.pods:
                    raise Unschedulable("the pod has been sent there")
                async with session.offer_slots:
                    if session.judge:
                        self.node = await self._place_from_here(session, session.judge)
                    else:
                        self.node = await self._place_candidate(session)
                limit.reschedule(None)
                self.answered_at = time.monotonic()
                self._on_answer()
                await asyncio.Event().wait()
        except TimeoutError:
            self.refusal = f"it gave no answer within {CANDIDATE_TIMEOUT_SECONDS} s"
        except (HostfitError, ValueError) as error:
            self.refusal = error.message if isinstance(error, ApiError) else str(error)
        except Exception as error:  # One pod must not end the session for the others.
            log.exception("offering %s to %s has failed", self.key, self.link.name)
            self.refusal = f"hostfit could not offer the pod ({type(error).__name__}): see the operator's log"
        finally:
            # If the pod was bound, its own key now keeps the copies and the reservation.
            self.link.look_at(self.key)
            session.copies.use(self._reservation, ())
            if session.judge:
                session.judge.forget(self._reservation)

    async def _place_from_here(self, session: Session, judge: FallbackScheduler) -> str:
        manifest = session.manifest(self._pod, as_candidate=False, account=self._account)
        del manifest["spec"]["schedulingGates"]
        # A dry run applies the target's quotas, defaults and admission rules.
        path = kinds.POD.path(namespace=manifest["metadata"]["namespace"])
        admitted = await session.client.request("POST", path, body=manifest, params={"dryRun": "All"})
        return await judge.place(self._reservation, decode_full_pod(admitted))

    async def _place_candidate(self, session: Session) -> str:
        changed = asyncio.Event()

        def listen(old: Json | None, new: Json | None) -> None:
            if (remote_pod := new or old) and key_of(remote_pod) == self.key:
                changed.set()

        session.listeners.append(listen)
        try:
            # A candidate from an earlier attempt may carry an outdated answer.
            if (stale := session.guest(self.key)) and release(stale):
                metadata = stale["metadata"]
                await session.client.delete(kinds.POD, metadata["name"], metadata["uid"], metadata["namespace"])
            uid = await session.create_guest(session.manifest(self._pod, as_candidate=True, account=self._account))
            while True:
                changed.clear()
                if (candidate := session.guest(self.key)) and candidate["metadata"]["uid"] == uid:
                    if node := held_on(candidate):
                        return node
                    if cause := why_unschedulable(candidate):
                        raise Unschedulable(cause)
                await changed.wait()
        finally:
            session.listeners.remove(listen)
