"""A run reduced to its use of slots: its "requests" sleep, and log when they begin and end.

Each line of standard input is a job, in JSON. A job lasts until its stop file appears, and no
request ends while its hold file exists.
"""

import asyncio
import json
import logging
import random
import sys
import time
from pathlib import Path

from prefect import flow, runtime, task
from prefect.cache_policies import NO_CACHE

from pagemill.orchestration.journal import journal
from pagemill.orchestration.slots.lifecycle import gpu_slots
from pagemill.settings import Settings


class Job:
    def __init__(self, folder, mode, tag, window, seconds, limit=None):
        self.folder, self.mode, self.tag = Path(folder), mode, tag
        self.window, self.seconds, self.limit = window, seconds, limit

    def log(self, name, line):
        with (self.folder / name).open("a") as file:
            file.write(f"{line}\n")

    async def request(self):
        self.log("requests", f"{time.monotonic()} 1")
        try:
            await asyncio.sleep(self.seconds * random.uniform(0.7, 1.3))
            while (self.folder / "hold").exists() and not (self.folder / "stop").exists():
                await asyncio.sleep(0.1)
        finally:
            self.log("requests", f"{time.monotonic()} -1")

    async def repeat(self, step):
        async def lane():
            while not (self.folder / "stop").exists():
                await step()

        async with asyncio.TaskGroup() as lanes:
            for _ in range(self.window):
                lanes.create_task(lane())


async def pagemill_run(job):
    @flow(name="slots-test")
    async def run():
        with book.in_flow_run():
            await use_slots()

    async def use_slots():
        job.log("flow_run", runtime.flow_run.id)
        job.log("journal", book.folder)
        settings = Settings(gpu_tag=job.tag, gpu_limit=job.limit, slots=job.mode)
        logger = logging.getLogger("pagemill")
        logger.handlers = [logging.FileHandler(job.folder / "said")]
        logger.setLevel(logging.INFO)
        async with gpu_slots(settings, book) as slots:

            async def request():
                async with slots.hold():
                    if not (job.folder / "stop").exists():
                        await job.request()

            @task(tags=slots.tags, cache_policy=NO_CACHE)
            async def tagged(task_started):
                task_started()
                await request()

            async def page():
                async with slots.admit() as task_started:
                    await tagged(task_started)

            slots.expect(job.window)
            await job.repeat(page if slots.tags else request)

    async with journal() as book:
        await run()


async def users_own_flow(job):
    @task(tags=[job.tag], cache_policy=NO_CACHE)
    async def train():
        await job.request()

    @flow
    async def own():
        await job.repeat(train)

    await own()


if __name__ == "__main__":
    for line in sys.stdin:
        job = Job(**json.loads(line))
        try:
            asyncio.run(users_own_flow(job) if job.mode == "user" else pagemill_run(job))
            job.log("ended", "ok")
        except Exception as error:
            job.log("ended", repr(error))
