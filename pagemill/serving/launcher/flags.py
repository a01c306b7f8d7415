"""How `vllm serve` is started: its arguments, its environment, and its place on the GPUs."""

import math
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from pagemill.common.home import NO_TELEMETRY
from pagemill.common.loopback import HOST
from pagemill.errors import UsageError
from pagemill.serving.launcher.gpus import Gpu, for_copies, selecting, visible_gpus
from pagemill.serving.launcher.middleware.pagemill_flags import is_large, page_flags
from pagemill.settings import Settings

if TYPE_CHECKING:
    from pagemill.engines.vlm.profiles import Profile


RAY_LIMIT = "RAY_CGRAPH_max_inflight_executions"
RAY_DEFAULT_LIMIT = 10
EXECUTOR = "--distributed-executor-backend"
COPIES = "--data-parallel-size"
READY_TIMEOUT = "VLLM_ENGINE_READY_TIMEOUT_S"
_SHARE_OF_RAM = 0.5  # for a GPU whose memory is the machine's
_PIXEL_SLACK = 32  # a processor rounds each side to its patches before it compares

# Pagemill could not reach the server, or others could, if these were changed.
_RESERVED_FLAGS = (
    "--host",
    "--port",
    "--uds",
    "--api-key",
    "--served-model-name",
    "--ssl-certfile",
)
_MULTI_NODE = ("--nnodes", "-n", "--data-parallel-address", "-dpa")
_PARALLEL_SIZES = (
    (COPIES, "-dp"),
    ("--tensor-parallel-size", "-tp"),
    ("--pipeline-parallel-size", "-pp"),
    ("--prefill-context-parallel-size", "-pcp"),
)

Flags = dict[str, list[str]]  # a flag's one spelling -> the flag as given, and its values

_EXTRA_VARIABLES = "PAGEMILL_VLLM_ENV"

# A variable whose name suggests a secret does not pass by these.
_HARMLESS = (
    # The system, Python and the compilers that Triton and torch run.
    "PATH HOME USER LOGNAME SHELL HOSTNAME TERM TZ LANG LANGUAGE LC_* TMP TEMP TMPDIR XDG_* "
    "NO_COLOR LD_* DYLD_* MALLOC_* GLIBC_* PYTHON* VIRTUAL_ENV CC CXX CFLAGS CXXFLAGS CPPFLAGS "
    "LDFLAGS CPATH *_INCLUDE_PATH LIBRARY_PATH MAX_JOBS NIX_* WSL* "
    # Accelerators and their libraries.
    "CUDA* NVIDIA_* NVCC_* CUBLAS* CUDNN_* CUTE_* CUTLASS_* HIP_* HSA_* ROCM_* ROCR_* AMD_* GPU_* "
    "MIOPEN_* AITER_* ZE_* ONEAPI_* SYCL_* TPU_* LIBTPU_* XLA_* JAX_* PJRT_* HABANA_* PT_HPU_* "
    "NEURON_* ASCEND_* TORCH* PYTORCH_* TRITON_* FLASHINFER_* FLASH_ATTENTION_* DG_* OMP_* KMP_* "
    "MKL_* OPENBLAS_* NUMBA_* TRANSFORMERS_* TOKENIZERS_* SAFETENSORS_* TIKTOKEN_* OUTLINES_* "
    "LMCACHE_* RUNAI_STREAMER_* PROMETHEUS_MULTIPROC_DIR OTEL_*_ENDPOINT OTEL_*_PROTOCOL "
    # Between GPUs and machines.
    "NCCL_* RCCL_* CCL_* GLOO_* UCX_* FI_* NVSHMEM_* NIXL_* MASTER_ADDR MASTER_PORT "
    # The way to a model hub.
    "*_PROXY *_proxy SSL_CERT_* *_CA_BUNDLE NETRC "
    # What a --vllm-command may begin with.
    "CONDA_* MAMBA_* PIXI_* PYENV_* UV_CACHE_DIR UV_PYTHON* UV_PROJECT* UV_TOOL_* DOCKER_* "
    "CONTAINER* APPTAINER* SINGULARITY* ENROOT_* SLURM_* MODULEPATH LMOD_*"
)
_SECRET = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS|AUTH|JWT)(?:_|$)")
_VLLMS_OWN = "VLLM_* RAY_* HF_* HUGGING_FACE_* HUGGINGFACE_* MODELSCOPE_*"  # with their tokens
# Only for a store that vLLM is told to read itself. Pagemill copies a --model that is in one.
_BY_STORE = {"s3://": "AWS_* S3_*", "gs://": "GOOGLE_*", "az://": "AZURE_*"}


def wanted(profile: "Profile | None", settings: Settings) -> Flags:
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
        if profile.takes_max_pixels:  # else vLLM withholds memory for far larger images
            side = (settings.target_longest_image_dim or profile.longest_side) + _PIXEL_SLACK
            flags |= _from_values({"--mm-processor-kwargs": f'{{"max_pixels":{side * side}}}'})
        flags |= _from_arguments(profile.server_args)
    flags |= _from_values(own) | _from_arguments(settings.vllm_args)
    if taken := [flag for flag in _RESERVED_FLAGS if flag in flags]:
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
    card = (gpu.name, gpu.memory_gb or 0) if gpu else ("", 0)
    batch = _number(flags, "--max-num-seqs", default=1024 if is_large(*card) else 256)
    for_pages = page_flags(*card, batch)
    if "--enable-chunked-prefill" in flags:
        for_pages.pop("--max-num-batched-tokens", None)
    newer = {
        "--stream-interval": for_pages.pop("--stream-interval"),
        # It counts running requests too, so this allows a queue as long as the batch.
        "--max-num-queued-reqs": max(copies(flags) * max(2 * batch, 32), gpu_limit or 0),
    }
    defaults = {
        "--host": HOST,
        "--port": port,
        "--served-model-name": name,
        "--uvicorn-log-level": "warning",
        # vLLM would take all that is free, and leave the page processes nothing.
        "--gpu-memory-utilization": _SHARE_OF_RAM if gpu and gpu.shares_ram else None,
        **for_pages,
    }
    defaults |= {flag: number for flag, number in newer.items() if flag in known}
    return [token for tokens in (_from_values(defaults) | flags).values() for token in tokens]


def added_environment(flags: Flags, inherited: dict[str, str]) -> dict[str, str]:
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


def spans_machines(flags: Flags, local_gpus: int) -> bool:
    return "--nnodes" in flags or (uses_ray(flags) and gpus_needed(flags) > max(local_gpus, 1))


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


def inherited_environment(environment: Mapping[str, str], command: Iterable[str]) -> dict[str, str]:
    """What vLLM gets of this process's environment. On Ray, it sends all that to every worker."""
    line = " ".join(command).lower()
    stores = [names for scheme, names in _BY_STORE.items() if scheme in line]
    granted = " ".join(
        [_VLLMS_OWN, *stores, environment.get(_EXTRA_VARIABLES, "").replace(",", " ")]
    )
    return {
        name: text
        for name, text in environment.items()
        if _is_among(name, granted) or (_is_among(name, _HARMLESS) and not _SECRET.search(name))
    }


def _is_among(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


@dataclass(frozen=True)
class Placement:
    gpus: Sequence[Gpu]
    description: str
    added_flags: Flags = field(default_factory=dict)
    added_variables: dict[str, str] = field(default_factory=dict)


def place(visible: Sequence[Gpu], flags: Flags, *, automatic: bool = True) -> Placement:
    """A copy on each suitable GPU, unless `flags` set a parallel size.

    Not `automatic` is for a vLLM that may see other GPUs than ours, as one in a container does.
    """
    if not automatic or sets_parallelism(flags):
        gpus = visible[: gpus_needed(flags)]
        hint = " Raise --data-parallel-size to use the rest." if len(gpus) < len(visible) else ""
        return Placement(gpus, f"vLLM uses {len(gpus)} of the {len(visible)} GPUs.{hint}")
    gpus = for_copies(visible)
    added = {COPIES: [COPIES, str(len(gpus))]} if len(gpus) > 1 else {}
    if len(gpus) == len(visible):
        description = f"Each of the {len(gpus)} GPUs gets a copy of the model; -dp sets fewer."
        return Placement(gpus, description, added)
    description = (
        f"The model runs on GPU {', '.join(str(gpu.index) for gpu in gpus)}. The others are busy, "
        "or of another kind; choose them yourself with CUDA_VISIBLE_DEVICES."
    )
    return Placement(gpus, description, added, selecting(gpus))


def expected_copies(settings: Settings) -> int:
    """How many copies a vLLM that is started here with these settings is likely to run."""
    if settings.server:
        return 1
    flags = wanted(None, settings)
    return copies(flags | place(visible_gpus(), flags).added_flags)
