"""Polls a blocking call in a thread, so that a hung disk or filesystem blocks nothing else in the process."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, NamedTuple, TypeVar

from hostfit.concurrency.tasks import spawn
from hostfit.concurrency.waiting import cooldown_after, wait_and_clear

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Runs `work` in a daemon thread of its own.

    A thread pool would run out of threads behind dead disks, and the process would wait for them at exit.
    """
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except StopIteration as error:  # An asyncio future refuses this exception, and would never finish.
            outcome.set_exception(RuntimeError(repr(error)))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)


class PollTiming(NamedTuple):
    """All values are in seconds."""

    interval: float
    """The time between two polls when nothing wakes the poller."""
    hang_timeout: float
    """A call that takes longer is reported as hung."""
    debounce: float = 0
    """A delay before each later poll, which merges a burst of wake-ups. A `refresh` skips it."""
    min_cooldown: float = 0
    """If set, wake-ups are delayed until at least this long after each poll, and for longer after a slow one."""
    follow_up: float | None = None
    """If set, it replaces `interval` once after each wake-up, to catch changes that send no event."""


class Poller(Generic[T]):
    """Calls `read` at once, after each wake-up, and at an interval. The three callbacks run on the event loop.

    A hung call cannot be interrupted. The poller reports it once and waits for it, so threads never pile up.
    """

    def __init__(
        self,
        name: str,
        read: Callable[[], T],
        timing: PollTiming,
        *,
        on_result: Callable[[T], None],
        on_error: Callable[[Exception], None],
        on_hang: Callable[[], None],
    ) -> None:
        self._read = read
        self._timing = timing
        self._on_result = on_result
        self._on_error = on_error
        self._on_hang = on_hang
        self._wake, self._refreshed = asyncio.Event(), asyncio.Event()
        self._waiters: list[asyncio.Event] = []
        self.task = spawn(self._run(), name)
        """Cancel it to stop the poller. The outcome of a call in progress is then discarded."""
        self.task.add_done_callback(lambda _: self._release_waiters(len(self._waiters)))

    def wake(self) -> None:
        """Asks for another poll. A wake-up during a poll is not lost."""
        self._wake.set()

    async def refresh(self) -> None:
        """Waits for the end of a poll that starts after this call, or for the poller to stop."""
        if not self.task.done():
            done = asyncio.Event()
            self._waiters.append(done)
            self._refreshed.set()
            self.wake()
            await done.wait()

    async def _run(self) -> None:
        timing = self._timing
        interval = timing.interval
        while True:
            self._wake.clear()
            started, earlier_waiters = time.monotonic(), len(self._waiters)
            await self._poll()
            self._release_waiters(earlier_waiters)
            if timing.min_cooldown:
                await asyncio.sleep(cooldown_after(time.monotonic() - started, timing.min_cooldown))
            woken = await wait_and_clear(self._wake, interval)
            interval = timing.follow_up if woken and timing.follow_up else timing.interval
            if timing.debounce and not self._waiters:
                self._refreshed.clear()
                await wait_and_clear(self._refreshed, timing.debounce)

    async def _poll(self) -> None:
        call = in_thread(self._read)
        try:
            await asyncio.wait([call], timeout=self._timing.hang_timeout)
            if not call.done():
                self._on_hang()
            self._on_result(await call)
        except Exception as error:
            self._on_error(error)
        finally:
            call.cancel()  # Otherwise asyncio would log a late error of an abandoned call as never retrieved.

    def _release_waiters(self, count: int) -> None:
        for done in self._waiters[:count]:
            done.set()
        del self._waiters[:count]
