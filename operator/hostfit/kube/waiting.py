"""Waiting for an event with a time limit."""

import asyncio
import contextlib


async def wait_and_clear(event: asyncio.Event, seconds: float | None) -> bool:
    """Whether the event was set before the time was up. A signal that comes later is kept for the next wait."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    was_set = event.is_set()
    event.clear()
    return was_set
