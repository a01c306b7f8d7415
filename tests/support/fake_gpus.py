"""Stand-ins for `nvidia-smi`, and for the packages of vLLM's environment."""

import sys
from dataclasses import dataclass

_NVIDIA_SMI = """#!{python} -S
import sys
cards = {cards!r}
fields = sys.argv[1].removeprefix("--query-gpu=").split(",")
if unknown := [field for field in fields if field not in cards[0]]:
    print(f'Field "{{unknown[0]}}" is not a valid field to query.')
    sys.exit(2)
for card in cards:
    print(", ".join(str(card[field]) for field in fields))
"""
TORCH = """
from types import SimpleNamespace as Thing
card = Thing(name="Test card", total_memory=24 << 30)
cuda = Thing(device_count=lambda: 2, get_device_properties=lambda _: card)
"""


@dataclass(frozen=True)
class Card:
    name: str
    memory_mib: int | str
    capability: str
    used_mib: int = 4
    mig: str = "[N/A]"


H100 = Card("NVIDIA H100 80GB HBM3", 81559, "9.0", mig="Disabled")
A100 = Card("NVIDIA A100-SXM4-80GB", 81920, "8.0", mig="Disabled")
RTX_4090 = Card("NVIDIA GeForce RTX 4090", 24564, "8.9")
RTX_3060 = Card("NVIDIA GeForce RTX 3060", 12288, "8.6")
V100 = Card("Tesla V100-SXM2-32GB", 32768, "7.0")


def write_nvidia_smi(folder, cards, driver="580.95.05"):
    rows = [
        {
            "index": index,
            "uuid": f"GPU-{index}{index}aa-bb",
            "driver_version": driver,
            "memory.total": card.memory_mib,
            "memory.used": card.used_mib,
            "mig.mode.current": card.mig,
            "name": card.name,
        }
        | ({"compute_cap": card.capability} if driver >= "510" else {})
        for index, card in enumerate(cards)
    ]
    folder.mkdir(exist_ok=True)
    (folder / "nvidia-smi").write_text(_NVIDIA_SMI.format(python=sys.executable, cards=rows))
    (folder / "nvidia-smi").chmod(0o755)


def write_site(folder, *, vllm="0.35.0", cuda="13.0", torch=TORCH, ray=None, files=()):
    """What the launcher reads of an environment. Put `folder` on PYTHONPATH."""
    is_new = vllm != "0.11.0"
    everything = {
        "torch/__init__.py": torch,
        "torch/version.py": f"__version__ = '2.14.0'\ncuda: Optional[str] = {cuda!r}\n",
        "vllm/__init__.py": "raise SystemExit('importing vLLM is slow')",
        "vllm/engine/arg_utils.py": '"--max-model-len"'
        + is_new * '"--max-num-queued-reqs" "--enable-extensible-kv-cache"',
        "vllm/envs.py": is_new * '"VLLM_ENGINE_READY_TIMEOUT_S"',
        f"vllm-{vllm}.dist-info/METADATA": f"Name: vllm\nVersion: {vllm}\n",
        **({f"ray-{ray}.dist-info/METADATA": f"Name: ray\nVersion: {ray}\n"} if ray else {}),
        **dict(files),
    }
    for name, text in everything.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
