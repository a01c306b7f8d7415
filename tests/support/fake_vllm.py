"""A `vllm` executable that runs the simulator.

    vllm = FakeVllm(tmp_path, lives=[{"die_after": 100}], slots=8)
    convert(..., vllm_command=vllm.command)
    assert len(vllm.starts) > 1 and not vllm.survivors()

Further keywords go to the Simulator. Each start takes the next of `lives`, and the last repeats:

- `log`: text to print at the start;  `exit`: a status to exit with at once;
- `load_seconds`: time to load, with `loading` being "silent", "log", "repeat" or "download";
- `die_after`, `hang_after`: so many requests; `poison`: [document, page] that kills the engine;
- `stall`: [document, page] whose first request is never answered;
- `answer`: the text of every answer;
- `last_words`: printed when the engine dies;  `stubborn`: ignore SIGTERM.

As in vLLM, the server has an engine process as its child, and exits soon after that dies.
"""

import argparse
import json
import os
import pkgutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.16 GiB."
RAY_LIMIT = (
    "ray.exceptions.RayCgraphCapacityExceeded: System error: The compiled graph can't have more "
    "than 10 in-flight executions, and you currently have 10 in-flight executions."
)
OPTIONS_SINCE = {
    (0, 11): "host port served-model-name uvicorn-log-level limit-mm-per-prompt "
    "mm-processor-cache-gb max-model-len gpu-memory-utilization tensor-parallel-size "
    "data-parallel-size pipeline-parallel-size max-num-seqs distributed-executor-backend dtype "
    "max-num-batched-tokens mm-processor-kwargs",
    (0, 32): "stream-interval max-num-queued-reqs",
}


class FakeVllm:
    def __init__(self, folder, *, version="0.35.0", lives=({},), **simulator):
        self.folder = Path(folder) / "fake-vllm"
        self.folder.mkdir(parents=True, exist_ok=True)
        plan = {"version": version, "lives": list(lives), "simulator": simulator}
        (self.folder / "plan.json").write_text(json.dumps(plan))
        script = self.folder / "vllm"
        root = str(Path(__file__).parents[2])
        script.write_text(
            f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {root!r})"
            f"\nfrom tests.support.fake_vllm import main\nmain({str(self.folder)!r})\n"
        )
        script.chmod(0o755)
        self.command = str(script)

    @property
    def starts(self):
        """For each start: `arguments`, `environment`, `middleware` and `pids`, keeper first."""
        return _lines(self.folder / "starts.jsonl")

    @property
    def requests(self):
        """The `(document, page)` of every request admitted, over all starts."""
        return [tuple(page) for page in _lines(self.folder / "requests.jsonl") if page]

    def loading_clock(self):
        """Seconds spent on loading. Unlike real time, they pass only while it shows progress."""
        return len(_lines(self.folder / "loading.jsonl")) / 10

    def survivors(self):
        found = []
        for start in self.starts:
            for pid in start["pids"]:
                try:
                    process = psutil.Process(pid)
                    if process.status() != "zombie" and str(self.folder) in str(process.cmdline()):
                        found.append(process)
                except psutil.Error:
                    pass
        return found


def main(folder):
    folder = Path(folder)
    plan = json.loads((folder / "plan.json").read_text())
    options = _parser(plan["version"]).parse_args()
    number = len(_lines(folder / "starts.jsonl"))
    life = plan["lives"][min(number, len(plan["lives"]) - 1)]
    if life.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(600)", str(folder)]
    engine = subprocess.Popen(sleeper)
    start = {
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "middleware": [pkgutil.resolve_name(name).__name__ for name in options.middleware],
        "pids": [os.getppid(), os.getpid(), engine.pid],
    }
    _append(folder / "starts.jsonl", start)
    print(life.get("log", "INFO Starting the simulated vLLM"))
    if "exit" in life:
        sys.exit(life["exit"])
    _serve(folder, plan, life, options, engine)


def _parser(version):
    parser = argparse.ArgumentParser(prog="vllm", add_help=False)
    parser.add_argument("--version", action="version", version=version)
    parser.add_argument("command", choices=["serve"])
    parser.add_argument("model")
    parser.add_argument("--enable-prefix-caching", action=argparse.BooleanOptionalAction)
    parser.add_argument("--middleware", action="append", default=[])
    parser.add_argument("--enforce-eager", action="store_true")
    for since, names in OPTIONS_SINCE.items():
        if tuple(map(int, version.split(".")[:2])) >= since:
            for name in names.split():
                parser.add_argument(f"--{name}")
    if "--help=all" in sys.argv:
        parser.print_help()
        parser.exit()
    return parser


def _load(folder, life):
    for step in range(10 * life.get("load_seconds", 0)):
        match life.get("loading"):
            case "log":
                print(f"Loading shard {step}")
            case "repeat":
                print(time.strftime("INFO %m-%d %H:%M:%S Waiting for the engine"))
            case "download":
                Path(os.devnull).write_bytes(bytes(8 << 20))
        _append(folder / "loading.jsonl", step)
        time.sleep(0.1)


def _serve(folder, plan, life, options, engine):
    from tests.support.simulator import Reply, Simulator

    _load(folder, life)  # after the import, so that a start ends with its last sign of progress

    def script(page, attempt, body):
        _append(folder / "requests.jsonl", page)
        count = server.requests.total()
        poisoned = page is not None and list(page) == life.get("poison")
        stalls = page is not None and list(page) == life.get("stall") and attempt == 1
        return Reply(
            text=life.get("answer"),
            die=poisoned or count > life.get("die_after", count),
            hang=stalls or count > life.get("hang_after", count),
        )

    def on_crash(cause):
        print(
            life.get("last_words", OUT_OF_MEMORY if cause == "overload" else "RuntimeError: lost")
        )
        print("vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue.")
        engine.kill()

    simulator = {"version": plan["version"], "slots": 16} | plan["simulator"]
    if cap := getattr(options, "max_num_queued_reqs", None):
        simulator = {"max_queue": int(cap) - simulator["slots"], "overflow": "stream"} | simulator
    server = Simulator(
        model=options.served_model_name or options.model,
        port=int(options.port),
        api_key=os.environ.get("VLLM_API_KEY"),
        max_model_len=int(options.max_model_len),
        script=script,
        on_crash=on_crash,
        **simulator,
    )
    with server:
        engine.wait()
        server.dead = True
        time.sleep(0.2)
    sys.exit(1)


def _append(path, value):
    with path.open("a") as file:
        file.write(json.dumps(value) + "\n")


def _lines(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]
