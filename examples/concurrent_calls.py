"""An async scorer. Every call runs on the same event loop, so clients and semaphores last."""

import asyncio

slots = asyncio.Semaphore(16)


async def ask(text):
    async with slots:
        await asyncio.sleep(0.001)  # a request to your own service goes here
        return float("sleep" in text.lower())


async def score(writings):
    return await asyncio.gather(*(ask(w.content) for w in writings))
