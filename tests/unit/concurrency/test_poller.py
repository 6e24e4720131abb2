"""The poller with real threads. Each test decides when a call returns, and what with."""

import asyncio
import gc
import queue
import threading
import time

import pytest

from hostfit.concurrency.poller import Poller, PollTiming, in_thread
from hostfit.concurrency.waiting import cooldown_after, wait_until

NEVER = 3600


class Polled:
    """A poller whose calls block until the test answers them."""

    def __init__(self, **timing):
        self.threads, self.events = [], []
        self._answers = queue.SimpleQueue()
        self.poller = Poller(
            "test",
            self._read,
            PollTiming(**{"interval": NEVER, "hang_timeout": NEVER, **timing}),
            on_result=self.events.append,
            on_error=self.events.append,
            on_hang=lambda: self.events.append("hung"),
        )

    def _read(self):
        self.threads.append(threading.current_thread())
        answer = self._answers.get()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def answer(self, *answers):
        for answer in answers:
            self._answers.put(answer)

    async def expect(self, calls, events):
        """Waits for this state, and checks that the poller then stays in it."""
        await wait_until(lambda: (len(self.threads), self.events) == (calls, events), 10)
        await asyncio.sleep(0.05)
        assert (len(self.threads), self.events) == (calls, events)


@pytest.fixture
async def start():
    started = []

    def start(**timing):
        started.append(Polled(**timing))
        return started[-1]

    yield start
    for polled in started:
        polled.poller.task.cancel()
        await asyncio.wait([polled.poller.task])
        polled.answer(None)


async def test_it_polls_at_once_and_then_at_its_interval(start):
    polled = start(interval=0.01)
    polled.answer(1, 2, 3)
    await polled.expect(4, [1, 2, 3])


async def test_a_hung_call_is_reported_once_and_no_second_call_starts_until_it_returns(start):
    polled = start(interval=0.01, hang_timeout=0.01)
    await polled.expect(1, ["hung"])
    polled.poller.wake()
    await polled.expect(1, ["hung"])
    polled.answer("late")
    await polled.expect(2, ["hung", "late", "hung"])


async def test_many_hung_calls_block_neither_another_poller_nor_the_exit(start):
    hung = [start() for _ in range(40)]
    healthy = start()
    healthy.answer(1)
    await healthy.expect(1, [1])
    assert await wait_until(lambda: all(polled.threads for polled in hung), 10)
    assert all(polled.threads[0].daemon for polled in hung)


async def test_an_exception_is_reported_and_polling_goes_on(start):
    polled, error = start(interval=0.01), OSError("gone")
    polled.answer(error, "back")
    await polled.expect(3, [error, "back"])


async def test_stop_iteration_does_not_pass_for_a_hang():
    with pytest.raises(RuntimeError, match="StopIteration"):
        async with asyncio.timeout(10):
            await in_thread(lambda: next(iter(())))


async def test_wake_ups_during_a_call_cause_one_more_call(start):
    polled = start()
    await polled.expect(1, [])
    polled.poller.wake()
    polled.poller.wake()
    polled.answer(1, 2, 3)
    await polled.expect(2, [1, 2])


async def test_one_follow_up_comes_after_a_wake_up(start):
    polled = start(follow_up=0.01)
    polled.answer(1, 2, 3, 4)
    await polled.expect(1, [1])
    polled.poller.wake()
    await polled.expect(3, [1, 2, 3])


async def test_the_debounce_merges_a_burst_of_wake_ups(start):
    polled = start(debounce=0.3)
    polled.answer(1, 2, 3)
    await polled.expect(1, [1])
    for _ in range(20):
        polled.poller.wake()
        await asyncio.sleep(0)
    await polled.expect(2, [1, 2])
    await asyncio.sleep(0.4)
    assert polled.events == [1, 2]


async def test_the_cooldown_delays_a_wake_up_and_does_not_lose_it(start):
    polled = start(min_cooldown=0.3)
    await polled.expect(1, [])
    polled.poller.wake()
    answered = time.monotonic()
    polled.answer(1)
    assert await wait_until(lambda: len(polled.threads) == 2, 10)
    assert time.monotonic() - answered >= 0.29


@pytest.mark.parametrize(("busy", "cooldown"), [(0, 0.01), (0.1, 0.4), (30, 1)])
def test_the_cooldown_grows_with_the_work_up_to_a_second(busy, cooldown):
    assert cooldown_after(busy, 0.01) == cooldown


async def test_refresh_waits_for_a_call_that_starts_after_it_and_skips_the_debounce(start):
    polled = start(debounce=NEVER)
    await polled.expect(1, [])
    refreshing = asyncio.create_task(polled.poller.refresh())
    await asyncio.sleep(0)
    polled.answer("stale")
    await polled.expect(2, ["stale"])
    assert not refreshing.done()
    polled.answer("fresh")
    assert await wait_until(refreshing.done, 10)
    assert polled.events == ["stale", "fresh"]


async def test_refresh_ends_a_debounce_that_has_begun(start):
    polled = start(debounce=NEVER)
    polled.answer(1, 2)
    await polled.expect(1, [1])
    polled.poller.wake()
    await asyncio.sleep(0.01)
    await asyncio.wait_for(polled.poller.refresh(), 10)
    assert polled.events == [1, 2]


@pytest.mark.parametrize("late_answer", ["late", OSError("late")])
@pytest.mark.parametrize(("hang_timeout", "events"), [(NEVER, []), (0.01, ["hung"])])
async def test_cancelling_ends_each_refresh_and_discards_the_call(start, caplog, late_answer, hang_timeout, events):
    polled = start(hang_timeout=hang_timeout)
    await polled.expect(1, events)
    refreshing = asyncio.create_task(polled.poller.refresh())
    await asyncio.sleep(0)
    polled.poller.task.cancel()
    async with asyncio.timeout(10):
        await refreshing
        await polled.poller.refresh()
    polled.answer(late_answer)
    await polled.expect(1, events)
    gc.collect()
    assert not caplog.records
