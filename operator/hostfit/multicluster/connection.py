"""Keeps a session with one target open, and reopens it after an outage or a change of credentials."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection

from hostfit.api.names import OPERATOR
from hostfit.concurrency.tasks import notify
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.core.remote.health import CONNECTING, Fault, TargetInfo
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.multicluster.credentials import access_by
from hostfit.multicluster.probe import TargetProber, fault_of
from hostfit.multicluster.session import Session
from hostfit.observability.probes import dead_watches

log = logging.getLogger(__name__)

PROBE_SECONDS = 2
# An outage makes every pod in the target NotReady. Even a healthy API server drops a request now and then, so one
# failure does not count as an outage.
FAILURES_IN_A_ROW = 3


class Connection:
    def __init__(
        self,
        home: Client,
        source: str,
        kubeconfig: Callable[[], bytes | Fault],
        namespaces: Callable[[], Collection[str]],
    ) -> None:
        self._home = home
        self._source = source
        self._kubeconfig = kubeconfig
        self._namespaces = namespaces
        self._probe_now = asyncio.Event()
        self._last_kubeconfig: bytes | Fault | None = None
        self.state: TargetInfo | Fault = CONNECTING
        self.session: Session | None = None
        self.has_connected = False
        self.down_since: float | None = None
        self.listeners: list[Callable[[], None]] = []
        self._streams: set[asyncio.Timeout] = set()

    @property
    def is_behind(self) -> bool:
        """Whether the state is outdated because the credentials or the namespaces have changed."""
        is_incomplete = isinstance(self.state, TargetInfo) and not self.state.namespaces.keys() >= set(
            self._namespaces()
        )
        return is_incomplete or self._last_kubeconfig != self._kubeconfig()

    def look_again(self) -> None:
        self._probe_now.set()

    @contextlib.asynccontextmanager
    async def while_connected(self) -> AsyncIterator[None]:
        """Ends the block with an ApiError once the target is lost. A stream over a dead link would wait for ever."""
        try:
            async with asyncio.timeout(None) as stream:
                self._streams.add(stream)
                try:
                    yield
                finally:
                    self._streams.discard(stream)
        except TimeoutError:
            raise ApiError(0, "the connection to the cluster has ended") from None

    async def run(self) -> None:
        while True:
            kubeconfig = self._kubeconfig()
            try:
                access = access_by(kubeconfig)
                if not isinstance(access, Fault):
                    async with Client(access, OPERATOR, self._home.may_write) as client:
                        try:
                            await self._run_sessions(client, kubeconfig)
                        finally:
                            while self._streams:
                                self._streams.pop().reschedule(0)
                    continue
                self._fail(kubeconfig, access)
            except ApiError as error:
                self._fail(kubeconfig, fault_of(error))
            except Exception as error:  # One target's bad answer must not affect the others.
                log.exception("the connection to a target has failed")
                self._fail(kubeconfig, Fault("Unreachable", f"its answer cannot be used: {type(error).__name__}"))
            await wait_and_clear(self._probe_now, PROBE_SECONDS)

    async def _run_sessions(self, client: Client, kubeconfig: bytes | Fault) -> None:
        prober = TargetProber(client)
        survey = await self._probe(prober, kubeconfig)
        while survey and self._kubeconfig() == kubeconfig:
            session = Session(self._home, client, self._source, survey)
            async with session.opened():
                try:
                    self.state, self.session, self.down_since = survey, session, None
                    self._last_kubeconfig, self.has_connected = kubeconfig, True
                    self._notify()
                    session.spawn(session.copies.queue.run())
                    while survey == session.survey and self._kubeconfig() == kubeconfig and not session.has_failed:
                        await wait_and_clear(self._probe_now, PROBE_SECONDS)
                        survey = await self._probe(prober, kubeconfig)
                        if cause := dead_watches(session.informers):
                            raise ApiError(0, cause)
                finally:
                    self.session = None

    async def _probe(self, prober: TargetProber, kubeconfig: bytes | Fault) -> TargetInfo | None:
        """Returns None if there are new credentials to try. Raises ApiError once the target counts as unreachable."""
        is_down = isinstance(self.state, Fault) and self.state is not CONNECTING
        before = self.session.survey if self.session else None
        failures = confirmations = 0
        while self._kubeconfig() == kubeconfig:
            try:
                survey = await prober.survey(self._wanted_namespaces())
            except ApiError as error:
                failures += 1
                if is_down or failures == FAILURES_IN_A_ROW:
                    raise
                log.info("a target will be probed again: %s", error)
            else:
                # Bad news must be confirmed. An API server that is starting denies permissions that it has granted, and
                # a proxy in front of it may answer 404.
                failures, confirmations = 0, confirmations + 1
                if confirmations == FAILURES_IN_A_ROW or not survey.is_worse_than(before):
                    return survey
                prober.doubt()
            await asyncio.sleep(PROBE_SECONDS)
        return None

    def _wanted_namespaces(self) -> list[str]:
        """A namespace that is no longer allowed is still watched until none of our objects remain in it."""
        return sorted({*self._namespaces(), *(self.session.occupied_namespaces() if self.session else ())})

    def _fail(self, kubeconfig: bytes | Fault, fault: Fault) -> None:
        self.down_since = self.down_since or time.time()
        # The error text varies during one outage, and each change would cost a status write.
        is_same_outage = isinstance(self.state, Fault) and self.state.reason == fault.reason == "Unreachable"
        if kubeconfig != self._last_kubeconfig or not (fault == self.state or is_same_outage):
            self.state, self._last_kubeconfig = fault, kubeconfig
            self._notify()

    def _notify(self) -> None:
        notify(self.listeners)
