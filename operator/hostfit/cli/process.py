"""What each long-running subcommand does around its work."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable


def run_process(work: Callable[[asyncio.Event], Awaitable[None]], log_level: str) -> None:
    """Runs `work(stopping)`, and sets the event on SIGTERM or SIGINT."""
    import uvloop

    logging.basicConfig(level=log_level.upper(), format="%(asctime)s %(levelname)s %(name)s: %(message)s")

    async def main() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await work(stopping)

    uvloop.run(main())
