"""Getting vLLM to load the middleware that puts every address behind its key."""

import os
from pathlib import Path

from pagemill.serving.launcher import environment, program

FOLDER = Path(__file__).with_name("middleware")
_CLASS = "pagemill_guard.RequireKey"
ARGUMENTS = ("--middleware", _CLASS)
UNGUARDED = (
    "This vLLM cannot load Pagemill's middleware, so other users of this machine can reach "
    "/invocations and /metrics without its key. To close them, use vLLM's Python front end, and "
    f"a command that passes PYTHONPATH on to it and can read {FOLDER}."
)


def variables() -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(FOLDER)]))}


async def can_be_loaded(command: list[str]) -> bool:
    """A container or `python -E` hides it, and vLLM would fail only after loading the model.

    Python imports the class in a warning filter as it starts, and says so if that is no warning.
    """
    if os.environ.get("VLLM_USE_RUST_FRONTEND", "0") != "0":
        return False
    given = environment.inherited(os.environ, command) | variables()
    given["PYTHONWARNINGS"] = f"ignore::{_CLASS}"
    sign = f"invalid warning category: {_CLASS!r}"
    return sign in await program.output([*command, "--version"], environment=given, until=sign)
