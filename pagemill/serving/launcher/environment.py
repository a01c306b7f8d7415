"""What vLLM gets of this process's environment. On Ray, it sends all of that to every worker."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

MORE = "PAGEMILL_VLLM_ENV"

# A variable whose name suggests a secret does not pass by these.
_SETTINGS = (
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
_OWN = "VLLM_* RAY_* HF_* HUGGING_FACE_* HUGGINGFACE_* MODELSCOPE_*"  # with their tokens
# Only for a store that vLLM is told to read itself. Pagemill copies a --model that is in one.
_BY_STORE = {"s3://": "AWS_* S3_*", "gs://": "GOOGLE_*", "az://": "AZURE_*"}


def inherited(environment: Mapping[str, str], arguments: Iterable[str]) -> dict[str, str]:
    line = " ".join(arguments).lower()
    stores = [names for scheme, names in _BY_STORE.items() if scheme in line]
    granted = " ".join([_OWN, *stores, environment.get(MORE, "").replace(",", " ")])
    return {
        name: text
        for name, text in environment.items()
        if _is_among(name, granted) or (_is_among(name, _SETTINGS) and not _SECRET.search(name))
    }


def _is_among(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())
