"""The arguments and the environment of `vllm serve`."""

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from pagemill.errors import UsageError
from pagemill.home import NO_TELEMETRY
from pagemill.serving.launcher.folder import HOST

if TYPE_CHECKING:
    from pagemill.engines.vlm.profiles import Profile
    from pagemill.settings import Settings

RAY_LIMIT = "RAY_CGRAPH_max_inflight_executions"
RAY_DEFAULT_LIMIT = 10
EXECUTOR = "--distributed-executor-backend"
STREAM_INTERVAL = 16  # tokens in a chunk; one each would cost both sides a core at full load
USUAL_MAX_SEQS = 256

# Pagemill could not reach the server, or others could, if these were changed.
_OURS = ("--host", "--port", "--uds", "--api-key", "--served-model-name", "--ssl-certfile")
_OF_A_CLUSTER = ("--nnodes", "-n", "--data-parallel-address", "-dpa")

Flags = dict[str, list[str]]  # a flag's one spelling -> the flag as given, and its values


def wanted(profile: "Profile", settings: "Settings") -> Flags:
    """What the profile and the user ask for. The user has the last word."""
    own = {
        "--gpu-memory-utilization": settings.gpu_memory_utilization,
        "--max-model-len": settings.max_model_len,
        "--tensor-parallel-size": _unless_one(settings.tensor_parallel_size),
        "--data-parallel-size": _unless_one(settings.data_parallel_size),
        "--pipeline-parallel-size": _unless_one(settings.pipeline_parallel_size),
    }
    flags = (
        _from_values({"--max-model-len": profile.max_model_len})
        | _from_arguments(profile.server_args)
        | _from_values(own)
        | _from_arguments(settings.vllm_args)
    )
    if taken := [flag for flag in _OURS if flag in flags]:
        raise UsageError(
            f"{taken[0]} cannot be passed to vLLM: Pagemill's own server is private to this "
            "machine. To choose it, run vLLM yourself and give its URL with --server."
        )
    return flags


def arguments(
    flags: Flags, *, name: str, port: int, known: Collection[str], gpu_limit: int | None
) -> list[str]:
    """What follows `vllm serve MODEL`. `known` holds the flags that this vLLM has."""
    batch = _number(flags, "--max-num-seqs", default=USUAL_MAX_SEQS)
    copies = _number(flags, "--data-parallel-size", "-dp", default=1)
    newer = {
        "--stream-interval": STREAM_INTERVAL,
        # It counts running requests too, so this allows a queue as long as the batch.
        "--max-num-queued-reqs": max(copies * max(2 * batch, 32), gpu_limit or 0),
    }
    defaults = {
        "--host": HOST,
        "--port": port,
        "--served-model-name": name,
        "--uvicorn-log-level": "warning",
        "--limit-mm-per-prompt": '{"image": 1}',
        # No image comes twice, so this cache would only grow.
        "--mm-processor-cache-gb": 0,
    }
    defaults |= {flag: value for flag, value in newer.items() if flag in known}
    return [token for tokens in (_from_values(defaults) | flags).values() for token in tokens]


def environment(flags: Flags, inherited: dict[str, str]) -> dict[str, str]:
    """What to add to the `inherited` environment, the key apart."""
    stages = _number(flags, "--pipeline-parallel-size", "-pp", default=1)
    limit = inherited.get(RAY_LIMIT, "")
    added = NO_TELEMETRY | {
        "PYTHONUNBUFFERED": "1",
        # vLLM keeps a batch in flight for each stage of the pipeline.
        RAY_LIMIT: str(max(int(limit) if limit.isdecimal() else RAY_DEFAULT_LIMIT, 2 * stages)),
    }
    if not uses_ray(flags) and not any(flag in flags for flag in _OF_A_CLUSTER):
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        local = {"VLLM_HOST_IP": HOST, "GLOO_SOCKET_IFNAME": loopback}
        added |= {name: value for name, value in local.items() if name not in inherited}
    return added


def uses_ray(flags: Flags) -> bool:
    return any(
        _value(flags, flag) == "ray" for flag in (EXECUTOR, "--data-parallel-backend", "-dpb")
    )


def is_faulty_ray(version: str | None) -> bool:
    """These releases miscount the executions in flight, so that any limit is reached in time."""
    return (version or "").split(".")[:2] in (["2", "41"], ["2", "42"])


def cure_ray(
    command: list[str], added: dict[str, str], *, failures: int, faulty: bool
) -> tuple[list[str], dict[str, str]]:
    """The command and environment after Ray's limit was hit: more room, and else no Ray."""
    if faulty or failures > 1:
        return [*command, EXECUTOR, "mp"], added
    return command, added | {RAY_LIMIT: str(4 * int(added[RAY_LIMIT]))}


def _unless_one(size: int) -> int | None:
    return None if size == 1 else size


def _from_values(values: Mapping[str, object]) -> Flags:
    return {flag: [flag, str(value)] for flag, value in values.items() if value is not None}


def _from_arguments(tokens: Sequence[str]) -> Flags:
    flags: Flags = {}
    current: list[str] = []
    for token in tokens:
        if re.match(r"--?[A-Za-z]", token):
            name = re.sub("^--no-", "--", token.partition("=")[0].replace("_", "-"))
            current = flags.setdefault(name, [])  # some flags may be given several times
        elif not flags:
            raise UsageError(f"{token!r} follows no flag among the arguments for vLLM.")
        current.append(token)
    return flags


def _value(flags: Flags, flag: str) -> str:
    return flags.get(flag, [""])[-1].rpartition("=")[2]


def _number(flags: Flags, *spellings: str, default: int) -> int:
    values = (_value(flags, flag) for flag in spellings)
    return max((int(value) for value in values if value.isdecimal()), default=default)
