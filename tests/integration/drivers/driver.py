"""Drives a Python client for test_client_faults.py, which describes the commands.

Its third argument is `blocking` or `asyncio`.
"""

import asyncio
import itertools
import os
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import sigmill

CODES = {
    sigmill.InvalidArgument: 3,
    sigmill.DeadlineExceeded: 4,
    sigmill.KeyNotFound: 5,
    sigmill.PermissionDenied: 7,
    sigmill.OverLimit: 8,
    sigmill.KeyUnusable: 9,
    sigmill.Error: 13,
    sigmill.Unavailable: 14,
    sigmill.Unauthenticated: 16,
}
blocking = sys.argv[3] == "blocking"
options = {"timeout": int(sys.argv[2]) / 1000, "token_file": os.environ.get("TOKEN_FILE")}
client = (sigmill if blocking else sigmill.aio).Client(sys.argv[1], **options)
threads, numbers = ThreadPoolExecutor(128), itertools.count()


def next_message(size):
    return (b"%d" % next(numbers)).ljust(size)


def without_raising(work):
    try:
        return work()
    except sigmill.Error as error:
        return error.with_traceback(None)


async def call(method, *arguments, **options):
    work = partial(method, "k", *arguments, **options)
    if not blocking:
        return await work()
    # An exception that passes through an executor's future stays in a cycle with the arguments.
    result = await asyncio.wrap_future(threads.submit(without_raising, work))
    if isinstance(result, sigmill.Error):
        raise type(result)(*result.args)
    return result


async def sign(message, timeout):
    return (await call(client.sign, message, timeout=timeout)).signature.startswith(message[:8])


async def bulk(messages):
    return [each[:8] for each in await call(client.sign_packed, messages)] == messages


async def key():
    return (await call(client.public_key)).key_version == 1


async def file(path):
    with Path(path).open("rb") as opened:
        return (await call(client.sign, opened)).key_version == 1


async def report(work):
    try:
        line = "0" if await work else "-1 a wrong result"
    except Exception as error:
        line = f"{CODES.get(type(error), -1)} {error!r}"
    print(line, flush=True)


async def main():
    async with asyncio.TaskGroup() as tasks:
        while True:
            match (await asyncio.to_thread(sys.stdin.readline)).split():
                case "sign", count, size, deadline_ms:
                    for _ in range(int(count)):
                        timeout = int(deadline_ms) / 1000 or None
                        tasks.create_task(report(sign(next_message(int(size)), timeout)))
                case "bulk", count:
                    await report(bulk([next_message(8) for _ in range(int(count))]))
                case ["key"]:
                    await report(key())
                case "file", path:
                    await report(file(path))
                case ["memory"]:
                    tracemalloc.start()
                    print(tracemalloc.get_traced_memory()[0], flush=True)
                case _:
                    os._exit(0)


asyncio.run(main())
