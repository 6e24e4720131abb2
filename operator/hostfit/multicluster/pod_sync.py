"""Reconciles each pod on a virtual node with its remote pod.

A remote pod starts only after its UID has been recorded on the bound pod.
"""

import time

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.clustertarget import OnUnreachable
from hostfit.api.duration import seconds
from hostfit.core.remote import mirror
from hostfit.core.remote.accounts import remote_account, unmapped_account
from hostfit.core.remote.health import CONNECTING
from hostfit.core.remote.mirror import RemoteFailure
from hostfit.core.remote.naming import remote_pod_key, whereabouts
from hostfit.core.remote.pods import annotation, is_deleting, is_finished, parse, reference
from hostfit.core.remote.remote_pod import release
from hostfit.kube.errors import ApiError
from hostfit.kube.events import record_event
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import timestamp
from hostfit.multicluster.link import TargetLink
from hostfit.multicluster.pod_edits import RETRY_SECONDS, PodEdits
from hostfit.multicluster.session import Session


class PodSync:
    def __init__(self, link: TargetLink) -> None:
        self._link = link
        self._edits = PodEdits(link)
        self._unreported_accounts: set[str] = set()
        self.queue = WorkQueue(f"pod in {link.name}", self._reconcile, workers=None)
        link.on_pair.append(self.queue.add)

    async def _reconcile(self, key: str) -> None:
        link = self._link
        async with link.turns.of(key):
            pod, session = link.pods.get(key), link.session
            if pod is None:
                self._edits.forget(key)
                self._unreported_accounts.discard(key)
                if session and (remote_pod := session.guest(key)):
                    await self._delete_if_orphaned(session, key, remote_pod)
            elif link.node_problem:
                return  # A real node may have the virtual node's name, and its pods are not ours.
            elif annotation(pod, names.TARGET) != link.name or not annotation(pod, names.REMOTE_CLUSTER_ID):
                await self._handle_unannotated(session, key, pod)
            # New credentials may point to a different cluster, where the remote pod's absence proves nothing.
            elif not session or annotation(pod, names.REMOTE_CLUSTER_ID) != session.survey.cluster_id:
                await self._handle_unreachable(key, pod)
            elif pod["metadata"]["namespace"] in session.guests:
                await self._sync(session, key, pod)
            elif session.survey.lacks(pod["metadata"]["namespace"]):
                await self._end(pod, self._failure())
            else:
                await self._handle_unreachable(key, pod)

    async def _handle_unannotated(self, session: Session | None, key: str, pod: Json) -> None:
        """Either someone removed our annotations from the pod, or someone other than hostfit bound it to the node."""
        is_watched = session and pod["metadata"]["namespace"] in session.guests
        if session and is_watched and (remote_pod := await session.read_guest(key)):
            await self._annotate(
                pod, whereabouts(self._link.name, session.survey.cluster_id, key, remote_pod["metadata"]["uid"])
            )
        elif is_watched or pod["status"].get("phase") == "Pending":
            await self._end(pod, RemoteFailure("NotSent", "only hostfit can put a pod on a virtual node"))
        else:
            await self._handle_unreachable(key, pod)

    async def _annotate(self, pod: Json, annotations: dict[str, str]) -> None:
        link, metadata = self._link, pod["metadata"]
        patch = {"metadata": {"uid": metadata["uid"], "annotations": annotations}}
        link.informer.remember(await link.home.patch(kinds.POD, metadata["name"], patch, metadata["namespace"]))

    async def _delete_if_orphaned(self, session: Session, key: str, remote_pod: Json) -> None:
        """Deletes a candidate that was not chosen, or a remote pod whose local pod is gone.

        It reads the local pod from the API server, because the cache may not show the Binding yet.
        """
        link, name = self._link, annotation(remote_pod, names.SOURCE_POD)
        body = await link.home.get(kinds.POD, name, remote_pod["metadata"]["namespace"]) if name else None
        if (
            body
            and (pod := parse(body))["spec"].get("nodeName") == link.node
            and remote_pod_key(link.source, pod) == key
        ):
            link.informer.remember(body)
        else:
            await _stop(session, remote_pod)

    async def _sync(self, session: Session, key: str, pod: Json) -> None:
        link, recorded_uid = self._link, annotation(pod, names.REMOTE_UID)
        remote_pod = session.guest(key) or (None if is_finished(pod) else await session.read_guest(key))
        with_ips = link.spec.pod_network == "Shared"
        must_stop = is_deleting(pod) or link.is_removed
        if remote_pod and (must_stop or (is_finished(pod) and not is_finished(remote_pod))):
            await _stop(session, remote_pod, pod["metadata"].get("deletionGracePeriodSeconds"))
        if is_finished(pod):
            if remote_pod is None or is_finished(remote_pod):
                await self._end(pod, None)
        elif ended := link.last_words.get(key):
            await self._write_status(pod, mirror.mirrored(pod, ended, with_ips=with_ips))
        elif not (recorded_uid or must_stop):
            await self._create_remote_pod(session, pod, remote_pod)
        elif remote_pod is None or remote_pod["metadata"]["uid"] != recorded_uid:
            await self._end(pod, self._failure())
        elif (patch := release(remote_pod)) and not must_stop:
            await session.copies.make(key)
            await self._report_account(key, pod, remote_pod)
            await self._follow_edits(session, key, pod, remote_pod)
            await session.client.patch(
                kinds.POD, remote_pod["metadata"]["name"], patch, remote_pod["metadata"]["namespace"]
            )
        else:
            if key in self._unreported_accounts:
                await self._report_account(key, pod, remote_pod)
            failure = self._failure() if is_deleting(remote_pod) and not is_deleting(pod) else None
            await self._write_status(pod, mirror.ended_by(pod, remote_pod, failure, timestamp(), with_ips=with_ips))
            if not (must_stop or is_finished(remote_pod) or is_deleting(remote_pod)):
                await self._follow_edits(session, key, pod, remote_pod)

    async def _follow_edits(self, session: Session, key: str, pod: Json, remote_pod: Json) -> None:
        if (seconds_left := await self._edits.follow(session, pod, remote_pod)) is not None:
            self.queue.add_after(key, seconds_left)

    async def _report_account(self, key: str, pod: Json, remote_pod: Json) -> None:
        link = self._link
        self._unreported_accounts.discard(key)
        if account := unmapped_account(link.spec, pod, remote_pod):
            message = (
                f"the pod runs in {link.name} as the ServiceAccount default,"
                f" since that ClusterTarget's serviceAccounts does not list {account}"
            )
            about = reference(pod)
            if not await record_event(link.home, about, "ServiceAccountNotMapped", message, warning=True, once=""):
                self._unreported_accounts.add(key)
                self.queue.add_after(key, RETRY_SECONDS)

    async def _create_remote_pod(self, session: Session, pod: Json, remote_pod: Json | None) -> None:
        """For a target without hostfit, where the remote pod is created only after the local pod is bound."""
        link = self._link
        if remote_pod:
            await self._annotate(pod, {names.REMOTE_UID: remote_pod["metadata"]["uid"]})
        elif not link.may_send(pod):
            await self._end(pod, RemoteFailure("NotSent", f"the pod may not go to {link.name}"))
        else:
            try:
                node, account = annotation(pod, names.REMOTE_NODE), remote_account(link.spec, pod)
                await session.create_guest(session.manifest(pod, as_candidate=False, node=node, account=account))
            except ApiError as error:
                if error.status not in (400, 403, 404, 422):
                    raise
                await self._end(pod, RemoteFailure("RemotePodRefused", f"{link.name} refuses the pod: {error.message}"))

    async def _handle_unreachable(self, key: str, pod: Json) -> None:
        link, policy = self._link, self._link.spec.on_unreachable or OnUnreachable()
        since = link.session.began if link.session else link.connection.down_since
        if is_finished(pod):
            await self._end(pod, None)
        if is_finished(pod) or since is None or link.connection.state is CONNECTING:
            return
        left = since + seconds(policy.after) - time.time()
        message = f"the pod in {link.name} has been unreachable for {policy.after}, and may still run there"
        if left <= 0 and policy.action == "Fail":
            await self._end(pod, RemoteFailure("TargetUnreachable", message))
            return
        await self._write_status(pod, mirror.out_of_sight(pod, timestamp()))
        if left > 0:
            self.queue.add_after(key, left)
        else:
            await record_event(
                link.home, reference(pod), "TargetUnreachable", message, warning=True, once=str(int(since))
            )

    def _failure(self) -> RemoteFailure:
        if self._link.is_removed:
            return RemoteFailure("TargetRemoved", f"the ClusterTarget {self._link.name} was deleted")
        return RemoteFailure("RemotePodLost", f"the pod was deleted in {self._link.name}")

    async def _end(self, pod: Json, failure: RemoteFailure | None) -> None:
        """Finishes a pod whose remote pod no longer runs. A virtual node has no kubelet, so we confirm a deletion."""
        metadata, home = pod["metadata"], self._link.home
        if failure and not is_finished(pod):
            await self._write_status(pod, mirror.failed(pod, failure, timestamp()))
        elif metadata.get("deletionGracePeriodSeconds"):
            await home.delete(kinds.POD, metadata["name"], metadata["uid"], metadata["namespace"], grace=0)

    async def _write_status(self, pod: Json, status: Json) -> None:
        link, metadata = self._link, pod["metadata"]
        if all(pod["status"].get(field) == value for field, value in status.items()):
            return
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        link.informer.remember(
            await link.home.patch(kinds.POD, metadata["name"], patch, metadata["namespace"], "status")
        )
        if status.get("phase") == "Failed" and status["reason"] and not is_deleting(pod):
            await record_event(link.home, reference(pod), status["reason"], status["message"] or "", warning=True)


async def _stop(session: Session, remote_pod: Json, grace: int | None = None) -> None:
    metadata = remote_pod["metadata"]
    # With a grace period of 0, the pod would vanish from the API while its containers still run.
    grace = None if grace is None else max(grace, 1)
    if not is_deleting(remote_pod) or (grace and grace < metadata["deletionGracePeriodSeconds"]):
        await session.client.delete(kinds.POD, metadata["name"], metadata["uid"], metadata["namespace"], grace=grace)
