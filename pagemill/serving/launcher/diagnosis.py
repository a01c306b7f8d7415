"""What vLLM's log says about why it ended, and what to do about that."""

import re

from pagemill.common.messages import printable

RAY_CAPACITY = r"RayCgraphCapacityExceeded|more than \d+ in-flight executions"
OUT_OF_MEMORY = (
    r"MemoryError|(?:CUDA|HIP)(?: error:)? out of memory|_ALLOC_FAILED|[Cc]annot allocate memory"
)
LONG_QUEUE = 64
_HIGH_UTILIZATION = 0.97  # there is next to nothing to gain above it

# The first that matches is given, so a cause stands before what may follow from it.
_ADVICE = {
    r"error: unrecognized arguments: (.{1,200})": (
        "This vLLM does not know {0}. Remove that, or correct its spelling: Pagemill passes on to "
        "vLLM every flag that is not its own."
    ),
    r"error: (argument -.{1,200})": "vLLM refuses {0}. Correct that value.",
    r"GatedRepoError|gated repo": (
        "The model is gated. Accept its licence on its page at huggingface.co, and set HF_TOKEN."
    ),
    r"RepositoryNotFoundError|Invalid repository ID|is not a valid model identifier": (
        "The model was not found. Check --model, and set HF_TOKEN if the model is private."
    ),
    r"LocalEntryNotFoundError|couldn't connect to": (
        "The model cannot be downloaded. Check the network, or give --model a folder that holds it."
    ),
    r"No space left on device": "A disk is full. Free some, or point HF_HOME at a larger one.",
    r"less than desired GPU memory utilization": (
        "Another program holds part of the GPU's memory. Stop it (see nvidia-smi), choose a GPU "
        "with CUDA_VISIBLE_DEVICES, or lower --gpu-memory-utilization."
    ),
    r"To serve at least one request|No available memory for the cache blocks": (
        "The model leaves too little GPU memory for the KV cache. Lower --max-model-len{or_raise}, "
        "or spread the model with --tensor-parallel-size."
    ),
    OUT_OF_MEMORY: (
        "vLLM ran out of memory. Lower --gpu-memory-utilization or --max-num-seqs, spread the "
        "model with --tensor-parallel-size, or choose a smaller --model."
    ),
    r"derived max_model_len \(\w+=(\d+)": (
        "The model's context is shorter than the one asked for. Pass --max-model-len {0}."
    ),
    r"must be divisible by tensor parallel size": (
        "The model's attention heads cannot be split so many ways. Change --tensor-parallel-size, "
        "or use --data-parallel-size."
    ),
    r"number of available GPUs|required for multi-node inference": (
        "The parallel sizes need more GPUs than are visible. Lower them, or check "
        "CUDA_VISIBLE_DEVICES."
    ),
    r"are not supported for now|does not recognize this architecture": (
        "This vLLM does not know the model's architecture. Use a newer one with --vllm-command."
    ),
    r"`trust_remote_code=True`": (
        "The model brings code of its own. If you trust it, pass --trust-remote-code."
    ),
    r"Failed to find C(?:\+\+)? compiler|Python\.h: No such file|'Python\.h' file not found": (
        "vLLM compiles C code as it starts. Install a compiler and Python's headers "
        "(`apt install build-essential python3-dev`, or `dnf install gcc python3-devel`)."
    ),
    r"driver on your system is too old|driver version is insufficient|unsupported toolchain": (
        "The NVIDIA driver is older than the CUDA that this vLLM was built with. Upgrade it or, "
        "on a data-centre card, install NVIDIA's cuda-compat package and set "
        "VLLM_ENABLE_CUDA_COMPATIBILITY=1."
    ),
    r"no kernel image is available|Min(?:imum)? capability: ": (
        "This vLLM, or the model's quantisation, needs a newer GPU. Choose another card with "
        "CUDA_VISIBLE_DEVICES, or another --model."
    ),
    r"nvcc fatal|Ninja build failed": (
        "FlashInfer could not compile a kernel with this machine's nvcc. Point CUDA_HOME at CUDA "
        "12.8 or later, or run `vllm download-kernels`."
    ),
    r"Failed to import Ray|No module named 'ray'": (
        "Ray is asked for, but vLLM's environment lacks it. Install it there with pip."
    ),
    r"Failed to infer device type|Found no NVIDIA driver": (
        "vLLM finds no GPU that it can use. Run `pagemill doctor`; without a GPU, use --server "
        "or --engine cpu."
    ),
    r"Address already in use": "Another program has taken the port. Choose another with --port.",
    RAY_CAPACITY: (
        "Ray ran out of room for batches in flight. Upgrade Ray to 2.43 or later, or pass "
        "--distributed-executor-backend mp."
    ),
    r"ended by signal 9": (
        "vLLM was killed, perhaps by the kernel for lack of memory: see `dmesg`."
    ),
}
_LOAD = re.compile(r"(?:Running: |num_running_reqs=)(\d+)\D+?(?:Waiting: |num_waiting_reqs=)(\d+)")
_NOT_AN_ERROR = re.compile(r"\b(?:DEBUG|INFO|WARNING) \d\d-\d\d ")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TIMESTAMP = re.compile(r"\d\d-\d\d \d\d:\d\d:\d\d[.,\d]*")


def advice(log: str, memory_utilization: float | None = None) -> str | None:
    """`memory_utilization` is the share of the GPU that vLLM had, if that is known."""
    can_raise = memory_utilization is not None and memory_utilization < _HIGH_UTILIZATION
    or_raise = ", raise --gpu-memory-utilization" if can_raise else ""
    log = _error_lines(log)
    for pattern, text in _ADVICE.items():
        if match := re.search(pattern, log):
            return text.format(*(group.strip() for group in match.groups()), or_raise=or_raise)
    return None


def hit_ray_limit(log: str) -> bool:
    return re.search(RAY_CAPACITY, log) is not None


def engine_died(log: str) -> bool:
    """The API server may outlive its engine for a while."""
    return re.search(r"EngineDeadError|EngineCore encountered a fatal error", log) is not None


def was_overloaded(log: str) -> bool:
    """Whether the engine ran out of memory, or last reported a queue longer than its batch."""
    running, waiting = map(int, [("0", "0"), *_LOAD.findall(log)][-1])
    out_of_memory = re.search(OUT_OF_MEMORY, _error_lines(log)) is not None
    return out_of_memory or waiting > max(running, LONG_QUEUE)


def distinct_lines(log: str) -> frozenset[str]:
    """A message that a stuck start keeps repeating adds nothing."""
    return frozenset(_TIMESTAMP.sub("", log).splitlines())


def tail(log: str, count: int = 25) -> list[str]:
    lines = filter(str.strip, _COLOUR.sub("", log).splitlines())
    return [printable(line.expandtabs()[:300]) for line in lines][-count:]


def first_error(log: str) -> str | None:
    """The first exception, which the tracebacks of the processes above it push out of the tail."""
    match = re.search(r"\b\w+(?:Error|Exception): .{1,400}", _error_lines(log))
    return printable(match[0]) if match else None


def _error_lines(log: str) -> str:
    """A healthy vLLM names errors too, in warnings of what might happen."""
    lines = _COLOUR.sub("", log).splitlines()
    return "\n".join(line for line in lines if not _NOT_AN_ERROR.search(line))
