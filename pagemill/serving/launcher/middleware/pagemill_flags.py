"""The flags that suit vLLM to pages, for the launcher and for compose.

Run as a script, it prints those for the first GPU. vLLM's image runs it, so it imports nothing of
Pagemill's.
"""

import subprocess

_STEP_TOKENS = 8192  # a large page is prefilled in one step; vLLM's default may be 2,048
_LEAST_GB_FOR_STEP = 20  # on a smaller card, the KV cache needs the memory more
_LARGE_GB = 70


def is_large(name: str, memory_gb: float) -> bool:
    """vLLM's own test for the cards on which it runs 1,024 requests and 8,192 tokens a step."""
    return memory_gb >= _LARGE_GB and "A100" not in name


def page_flags(name: str, memory_gb: float, batch: int = 0) -> dict[str, object]:
    flags: dict[str, object] = {
        "--limit-mm-per-prompt": '{"image":1}',
        "--mm-processor-cache-gb": 0,  # no image comes twice, so this cache would only grow
        "--stream-interval": 16,  # a chunk for each token would cost both sides a core
    }
    if memory_gb >= _LEAST_GB_FOR_STEP and not is_large(name, memory_gb):
        flags["--max-num-batched-tokens"] = max(_STEP_TOKENS, batch)
    return flags


if __name__ == "__main__":
    query = ["nvidia-smi", "--query-gpu=memory.total,name", "--format=csv,noheader,nounits"]
    mib, _, card = subprocess.check_output(query, text=True).partition("\n")[0].partition(",")
    chosen = page_flags(card, int(mib) / 1024 if mib.isdigit() else 0)
    print(*(f"{flag}={value}" for flag, value in chosen.items()))
