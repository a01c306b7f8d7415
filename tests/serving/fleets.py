"""Requests to a simulator through a Fleet alone, with no pages and no Prefect."""

from contextlib import asynccontextmanager

from pagemill.common.concurrency import in_background
from pagemill.serving.fleet import Fleet
from pagemill.serving.request import IMAGE_URL, Request
from pagemill.settings import Settings


@asynccontextmanager
async def fleet_of(simulator, *, slots=None, api_key=None, **settings):
    settings = Settings(**{"server": simulator.url} | settings)
    fleet = Fleet(simulator.model, settings, api_key, slots=slots, probe=None, launch=None)
    async with in_background(fleet.run()):
        yield fleet


def request(**options):
    fields = {"messages": [], "user": IMAGE_URL, "temperature": 0.0, "max_tokens": 8000}
    return Request(fields, render, **options)


async def render():
    return b"png"


async def ask(simulator, **settings):
    async with fleet_of(simulator, **settings) as fleet:
        return await fleet.complete(request())
