"""Which engine, model and profile a run uses."""

import asyncio
import logging

from pagemill.common import clock
from pagemill.common.messages import printable
from pagemill.config import registry
from pagemill.config.recipe import Recipe
from pagemill.errors import SetupError, UsageError
from pagemill.settings import DEFAULT_MODEL, Settings

log = logging.getLogger(__name__)

_DEFAULT_MODEL_GB = 11.5  # what a card that is sold as 12 GB reports, at the least


def wants_model(settings: Settings) -> bool:
    if settings.plugin_engine:
        return bool(getattr(registry.load("engine", settings.engine), "uses_model", False))
    if settings.engine != "auto":
        return settings.engine == "vlm"
    if settings.server or settings.vllm_command:
        return True
    from pagemill.serving.launcher.gpus import has_gpu

    return has_gpu(memory_gb=0 if settings.model else _DEFAULT_MODEL_GB)


async def choose_recipe(
    settings: Settings, api_key: str | None, second_key: str | None = None, *, wait: bool = True
) -> Recipe:
    """The server is asked only for what the settings leave open."""
    if not wants_model(settings):
        if settings.has_second_stage and settings.engine == "auto":
            raise UsageError("A second model needs a first. Give --server, or run on a GPU.")
        return Recipe.for_cpu(settings)
    from pagemill.engines.vlm.profiles import find_profile

    model = settings.model or DEFAULT_MODEL
    profile = find_profile(model, settings.profile, settings.prompt)
    unknown = profile.name == "generic" and not settings.profile
    if settings.server and (unknown or not settings.model):
        served = await _served_models(settings, api_key, wait)
        if not settings.model and served and model not in served:
            if len(served) > 1:
                names = printable(", ".join(list(served)[:20]))
                raise SetupError(
                    f"The server has several models: {names}. Choose one with --model."
                )
            (model,) = served
        profile = find_profile(
            f"{model} {served.get(model, '')}", settings.profile, settings.prompt
        )
    second = None
    if settings.has_second_stage:
        second = await choose_recipe(settings.for_second_stage(), second_key, wait=wait)
    hybrid = settings.route == "hybrid"
    return Recipe(
        model=model,
        profile=profile.name,
        fingerprint=profile.fingerprint(),
        longest_side=settings.target_longest_image_dim or profile.longest_side,
        hybrid=hybrid,
        keep_margins=settings.keep_margins,
        engine=settings.plugin_engine,
        second=second,
    )


async def _served_models(settings: Settings, api_key: str | None, wait: bool) -> dict[str, str]:
    """Each served name, with the model that it stands for, from the first server to answer."""
    from pagemill.serving.client import Client
    from pagemill.serving.fleet import unavailable
    from pagemill.serving.replies import Busy, Fault

    timeout = settings.max_server_ready_timeout if wait else 0
    deadline, failures = clock.now() + timeout, dict[str, str]()
    while True:
        announce = not failures
        for url in settings.server:
            client = Client(url, api_key)
            try:
                return {model.name: model.root or "" for model in await client.models()}
            except (Busy, Fault) as error:
                failures[url] = f"{url}: {error}"
            finally:
                await client.close()
        if clock.now() >= deadline:
            raise unavailable(timeout, list(failures.values()))
        if announce:
            log.warning("Waiting for the server at %s.", "; ".join(failures.values()))
        await asyncio.sleep(0.5)
