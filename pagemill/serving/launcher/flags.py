"""The arguments and the environment of `vllm serve`."""

import math
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from pagemill.common.home import NO_TELEMETRY
from pagemill.errors import UsageError
from pagemill.serving.launcher.folder import HOST
from pagemill.serving.launcher.gpus import Gpu

if TYPE_CHECKING:
    from pagemill.engines.vlm.profiles import Profile
    from pagemill.settings import Settings

RAY_LIMIT = "RAY_CGRAPH_max_inflight_executions"
RAY_DEFAULT_LIMIT = 10
EXECUTOR = "--distributed-executor-backend"
STREAM_INTERVAL = 16  # tokens in a chunk; one each would cost both sides a core at full load
COPIES = "--data-parallel-size"
READY_TIMEOUT = "VLLM_ENGINE_READY_TIMEOUT_S"
PAGE_BATCH_TOKENS = 8192  # a large page is prefilled in one step; vLLM's default may be 2,048
_PAGE_BATCH_MIN_GB = 20  # on a smaller card, the KV cache needs the memory more
_LARGE_GPU_GB = 70

# Pagemill could not reach the server, or others could, if these were changed.
_OURS = ("--host", "--port", "--uds", "--api-key", "--served-model-name", "--ssl-certfile")
_MULTI_NODE = ("--nnodes", "-n", "--data-parallel-address", "-dpa")
_PARALLEL_SIZES = (
    (COPIES, "-dp"),
    ("--tensor-parallel-size", "-tp"),
    ("--pipeline-parallel-size", "-pp"),
    ("--prefill-context-parallel-size", "-pcp"),
)

Flags = dict[str, list[str]]  # a flag's one spelling -> the flag as given, and its values


def wanted(profile: "Profile | None", settings: "Settings") -> Flags:
    """What the profile and the user ask for. The user has the last word."""
    own = {
        "--gpu-memory-utilization": settings.gpu_memory_utilization,
        "--max-model-len": settings.max_model_len,
        "--tensor-parallel-size": _unless_one(settings.tensor_parallel_size),
        COPIES: settings.data_parallel_size,
        "--pipeline-parallel-size": _unless_one(settings.pipeline_parallel_size),
    }
    flags: Flags = {}
    if profile:
        flags |= _from_values({"--max-model-len": profile.max_model_len})
        flags |= _from_arguments(profile.server_args)
    flags |= _from_values(own) | _from_arguments(settings.vllm_args)
    if taken := [flag for flag in _OURS if flag in flags]:
        raise UsageError(
            f"{taken[0]} cannot be passed to vLLM: Pagemill's own server is private to this "
            "machine. To choose it, run vLLM yourself and give its URL with --server."
        )
    return flags


def arguments(
    flags: Flags,
    *,
    name: str,
    port: int,
    known: Collection[str],
    gpu_limit: int | None,
    gpu: Gpu | None = None,
) -> list[str]:
    """What follows `vllm serve MODEL`. `known` holds the flags that this vLLM has."""
    batch = _number(flags, "--max-num-seqs", default=1024 if _is_large(gpu) else 256)
    newer = {
        "--stream-interval": STREAM_INTERVAL,
        # It counts running requests too, so this allows a queue as long as the batch.
        "--max-num-queued-reqs": max(copies(flags) * max(2 * batch, 32), gpu_limit or 0),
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
    if _gains_from_larger_steps(gpu) and "--enable-chunked-prefill" not in flags:
        defaults["--max-num-batched-tokens"] = max(PAGE_BATCH_TOKENS, batch)
    defaults |= {flag: number for flag, number in newer.items() if flag in known}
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
    defaults = {
        # FlashInfer would compile its sampler with any nvcc that it finds, and fail before 12.8.
        "VLLM_USE_FLASHINFER_SAMPLER": "0",
        # Its 600 s include the download. Pagemill times a start itself, by its progress.
        READY_TIMEOUT: "86400",
    }
    if not _may_span_machines(flags):
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        defaults |= {"VLLM_HOST_IP": HOST, "GLOO_SOCKET_IFNAME": loopback}
    return added | {name: text for name, text in defaults.items() if name not in inherited}


def copies(flags: Flags) -> int:
    return _number(flags, COPIES, "-dp", default=1)


def gpus_needed(flags: Flags) -> int:
    return math.prod(_number(flags, *spellings, default=1) for spellings in _PARALLEL_SIZES)


def sets_parallelism(flags: Flags) -> bool:
    """Whether the flags say how vLLM is laid out on GPUs, or pass it a file that may."""
    sizes = [flag for spellings in _PARALLEL_SIZES for flag in spellings]
    others = ["--device-ids", "--config", EXECUTOR]
    return _may_span_machines(flags) or any(flag in flags for flag in sizes + others)


def memory_utilization(flags: Flags, known: Collection[str]) -> float | None:
    """The share of each GPU that vLLM takes. None if a flag's value is for vLLM to refuse."""
    # A vLLM whose KV cache can grow takes all that is free. Earlier ones take 0.9 or 0.92.
    default = "1" if "--enable-extensible-kv-cache" in known else "0.9"
    try:
        return float(value(flags, "--gpu-memory-utilization") or default)
    except ValueError:
        return None


def uses_ray(flags: Flags) -> bool:
    return any(
        value(flags, flag) == "ray" for flag in (EXECUTOR, "--data-parallel-backend", "-dpb")
    )


def is_faulty_ray(version: str | None) -> bool:
    """These releases miscount the executions in flight, so that any limit is reached in time."""
    return (version or "").split(".")[:2] in (["2", "41"], ["2", "42"])


def after_ray_failure(
    command: list[str], added: dict[str, str], *, failures: int, faulty: bool
) -> tuple[list[str], dict[str, str]]:
    """The command and environment after Ray's limit was hit: a higher one, and then no Ray."""
    if faulty or failures > 1:
        return [*command, EXECUTOR, "mp"], added
    return command, added | {RAY_LIMIT: str(4 * int(added[RAY_LIMIT]))}


def _may_span_machines(flags: Flags) -> bool:
    return uses_ray(flags) or any(flag in flags for flag in _MULTI_NODE)


def _is_large(gpu: Gpu | None) -> bool:
    """vLLM's own test for the cards on which it runs 1,024 requests and 8,192 tokens a step."""
    return gpu is not None and (gpu.memory_gb or 0) >= _LARGE_GPU_GB and "A100" not in gpu.name


def _gains_from_larger_steps(gpu: Gpu | None) -> bool:
    return gpu is not None and (gpu.memory_gb or 0) >= _PAGE_BATCH_MIN_GB and not _is_large(gpu)


def _unless_one(size: int) -> int | None:
    return None if size == 1 else size


def _from_values(values: Mapping[str, object]) -> Flags:
    return {flag: [flag, str(given)] for flag, given in values.items() if given is not None}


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


def value(flags: Flags, flag: str) -> str:
    return flags.get(flag, [""])[-1].rpartition("=")[2]


def _number(flags: Flags, *spellings: str, default: int) -> int:
    texts = (value(flags, flag) for flag in spellings)
    return max((int(text) for text in texts if text.isdecimal()), default=default)
