"""Waiting for an event with a time limit."""

import asyncio
import contextlib


async def wait_and_clear(event: asyncio.Event, seconds: float) -> None:
    """Returns when the event is set or the time is up. A signal that comes later is kept for the next wait."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
