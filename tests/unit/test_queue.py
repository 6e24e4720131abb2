import asyncio

from hostfit.kube.errors import ApiError
from hostfit.kube.queue import WorkQueue


async def test_a_key_that_its_own_failure_adds_again_waits_for_the_backoff():
    calls, again = [], asyncio.Event()

    async def reconcile(key):
        calls.append(asyncio.get_running_loop().time())
        if len(calls) > 1:
            return again.set()
        queue.add(key)
        raise ApiError(500, "no")

    queue = WorkQueue("failing", reconcile)
    queue.add("key")
    running = asyncio.create_task(queue.run())
    await again.wait()
    running.cancel()
    assert calls[1] - calls[0] > 0.1
