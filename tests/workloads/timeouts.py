"""asyncio waits for a timeout while children keep exiting. Prints "timed out [0, 1, 2] 0"."""
import asyncio
import signal


async def status_of(code):
    return await (await asyncio.create_subprocess_exec("sh", "-c", f"exit {code}")).wait()


async def churn():
    while True:
        await status_of(0)


async def main():
    continued = []
    asyncio.get_running_loop().add_signal_handler(signal.SIGCONT, continued.append, 1)
    try:
        await asyncio.wait_for(churn(), 0.3)
    except asyncio.TimeoutError:
        print("timed out", await asyncio.gather(*map(status_of, range(3))), len(continued))


asyncio.run(main())
