"""Command lines, olmOCR's included, and settings from their three sources."""

import ast
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pagemill.cli.arguments import parse
from pagemill.cli.main import run
from pagemill.errors import UsageError
from tests.support.command import pagemill
from tests.support.corpus import write_pdf

# A flag of olmOCR's, a value as typed, and what it must become.
VALUES = {
    "model": ("s3://my_bucket/olm_ocr", "s3://my_bucket/olm_ocr"),
    "server": ("http://gpu_1:8000/v1", ["http://gpu_1:8000/v1"]),
    "workspace_profile": ("a_b", "a_b"),
    "pdf_profile": ("c-d", "c-d"),
    "pages_per_group": ("500", 500),
    "workers": ("3", 3),
    "max_page_retries": ("2", 2),
    "max_page_error_rate": ("0.004", 0.004),
    "max_concurrent_requests": ("16", 16),
    "max_server_ready_timeout": ("60", 60),
    "target_longest_image_dim": ("1024", 1024),
    "gpu_memory_utilization": ("0.80", 0.8),
    "max_model_len": ("8192", 8192),
    "tensor_parallel_size": ("2", 2),
    "data_parallel_size": ("4", 4),
    "port": ("30024", 30024),
}
SWITCHES = ["apply_filter", "guided_decoding", "markdown", "stats"]


@pytest.fixture(autouse=True)
def clean(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PAGEMILL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PAGEMILL_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def parsed(line):
    return parse(shlex.split(line))


def spellings(name):
    return {f"--{name}", f"--{name.replace('_', '-')}"}


@pytest.mark.parametrize("name", VALUES)
def test_olmocrs_values_in_either_spelling(name):
    typed, expected = VALUES[name]
    for flag in spellings(name):
        for line in (f"out {flag} {typed}", f"{flag}={typed} out", f"convert out {flag} {typed}"):
            assert parsed(line).settings.saved() == {name: expected}


@pytest.mark.parametrize("name", SWITCHES)
def test_olmocrs_switches_in_either_spelling(name):
    for flag in spellings(name):
        call = parsed(f"out --pdfs a_b.pdf c.pdf {flag}")
        assert getattr(call.options, name) is True
        assert call.options.pdfs == ["a_b.pdf", "c.pdf"]


def test_olmocrs_other_flags():
    call = parsed("out -tp 2 -dp=3 --api_key sk_a-b --target_anchor_text_len -1 --disk_logging")
    assert call.settings.saved() == {"tensor_parallel_size": 2, "data_parallel_size": 3}
    assert (call.credentials.api_key, call.options.disk_logging) == ("sk_a-b", "pagemill.log")
    assert parsed("out --disk_logging my_run.log").options.disk_logging == "my_run.log"
    assert parsed("out --server '' --api_key ''").settings.saved() == {}


@pytest.mark.skipif(not importlib.util.find_spec("olmocr"), reason="needs pagemill[olmocr]")
def test_every_flag_in_the_installed_olmocr():
    folder = Path(importlib.util.find_spec("olmocr").submodule_search_locations[0])
    calls = [
        node
        for node in ast.walk(ast.parse((folder / "pipeline.py").read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument"
    ]
    assert len(calls) > 25
    for call in calls:
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        default = getattr(options.get("default"), "value", None)
        value = [] if "action" in options else [default if type(default) in (int, float) else 1]
        for flag in (name.value for name in call.args if name.value.startswith("-")):
            line = ["out", flag, *map(str, value)]
            if flag.startswith("--beaker"):
                with pytest.raises(UsageError, match="--work-pool"):
                    parse(line)
            else:
                assert parse([*line, "--engine", "cpu"]).settings.vllm_args == []


@pytest.mark.parametrize("where", ["--engine vlm", "--engine cpu", "--server http://gpu/v1"])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--pdf a.pdf", "--pdfs"),
        ("--modle m", "--model"),
        ("--wrokers 2", "--workers"),
        ("--sever x", "--server"),
        ("--max_page_retry 2", "--max-page-retries"),
        ("--apply_filters", "--apply-filter"),
        ("--guided", "--guided-decoding"),
        ("--Markdown", "--markdown"),
        ("-markdown", "--markdown"),
        ("--apikey SECRET", "--api-key"),
        ("--api_kye=SECRET", "--api-key"),
    ],
)
def test_a_slip_gets_a_suggestion(where, typed, meant):
    with pytest.raises(UsageError, match=f"Did you mean {meant}\\?") as error:
        parsed(f"out {where} {typed}")
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize(
    "flags",
    [
        "--max-num-seqs 64 --enforce_eager",
        "--dtype=half -O3 -q fp8",
        "--data-parallel-size-local 2 --data-parallel-rank 0",
        "--max-log-len 10 --max-loras 1 --max-logprobs 5",
        "--model-impl vllm --host 127.0.0.1 --seed 0 --tokenizer t",
        "--limit-mm-per-prompt '{\"image\": 1}' -cc.mode=3",
        "--max-num-batched-tokens 8192 --api-server-count 2 --worker-cls w",
    ],
)
def test_other_flags_go_only_to_a_vllm_that_we_launch(flags):
    assert parsed(f"out --engine vlm {flags}").settings.vllm_args == shlex.split(flags)
    for where in ("--server http://gpu/v1", "--engine cpu"):
        with pytest.raises(UsageError, match="There is no flag"):
            parsed(f"out {where} {flags}")


@pytest.mark.parametrize(
    ("line", "workspace", "theirs"),
    [
        ("doctor --dtype half --read --seed 0", None, "--dtype=half --seed=0"),
        ("doctor --dtype half out", "out", "--dtype=half"),
        ("doctor --download-dir /models out", "out", "--download-dir=/models"),
        ("doctor --enforce-eager ./out", "./out", "--enforce-eager"),
        ("doctor out --download-dir /models", "out", "--download-dir /models"),
        ("doctor out --cuda-graph-sizes 1 2", "out", "--cuda-graph-sizes 1 2"),
        ("--dtype half out", "out", "--dtype=half"),
        ("retry --dtype half out", "out", "--dtype=half"),
        (
            "--enforce-eager out --cuda-graph-sizes 1 2",
            "out",
            "--enforce-eager --cuda-graph-sizes 1 2",
        ),
    ],
)
def test_the_value_of_a_flag_for_vllm_is_not_the_workspace(line, workspace, theirs):
    call = parsed(f"{line} --engine vlm")
    assert (call.options.workspace, call.settings.vllm_args) == (workspace, theirs.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("out a.pdf", "Inputs go after --pdfs"),
        ("out --pdfs", "names nothing"),
        ("stauts", "Did you mean status"),
        ("--pdfs a.pdf", "WORKSPACE"),
        ("out --workers many", "--workers: input should be a valid integer"),
        ("out --max_page_error_rate 4", "--max-page-error-rate"),
        ("out --engine vlm --hf-token SECRET", "HF_TOKEN"),
        ("out --server http://me:SECRET@gpu/v1", "--api-key"),
        ("estimate --pdfs a --sample 150%", "neither a share"),
        ("estimate --pdfs a --price-per-hour nan", "not a price"),
    ],
)
def test_wrong_usage_is_explained_and_nothing_is_written(line, message, capsys):
    assert run(shlex.split(line)) == 2
    said = capsys.readouterr().err
    assert message in said
    assert "SECRET" not in said
    assert not Path("out").exists()


def test_flags_outrank_the_environment_which_outranks_the_file(monkeypatch):
    text = 'workers = 1\nmax-page-retries = 1\npages_per_group = 1\nserver = "gpu:8000"\n'
    Path("a.toml").write_text(text + "apply_filter = true\n", "utf-8-sig", newline="\r\n")
    assert parsed("out --config a.toml").settings.server == ["http://gpu:8000/v1"]
    for name, value in {
        "CONFIG": "a.toml",
        "WORKERS": "2",
        "MAX_PAGE_RETRIES": " 2 ",
        "APPLY_FILTER": "false",
        "SERVER": "http://a/v1, http://b/v1,http://c/v1",
        "MODEL": "",
    }.items():
        monkeypatch.setenv(f"PAGEMILL_{name}", value)
    assert parsed("out --workers 3").settings.saved() == {
        "workers": 3,
        "max_page_retries": 2,
        "pages_per_group": 1,
        "server": ["http://a/v1", "http://b/v1", "http://c/v1"],
    }
    monkeypatch.setenv("PAGEMILL_WORKERS", "0")
    with pytest.raises(UsageError, match="PAGEMILL_WORKERS"):
        parsed("out")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wokers = 2", "Did you mean workers"),
        ("workers = 'x'", r"workers in a\.toml"),
        ("api_key = 'k'", "PAGEMILL_API_KEY"),
        ("workers 2", "not TOML"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_file_is_named(text, message):
    if text:
        Path("a.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        parsed("out --config a.toml")


def test_disk_logging_and_stats(pagemill_home, capsys):
    write_pdf("a.pdf", 1, 2)
    pagemill(pagemill_home, "out", "--pdfs", "a.pdf", "--engine", "cpu", "--disk_logging")
    assert "2/2 pages" in Path("pagemill.log").read_text()
    assert run(["out", "--pdfs", "a.pdf", "--stats"]) == 0
    assert "No run is in progress" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pagemill", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"prefect", "pandas", "numpy", "pypdfium2", "aiohttp"}


COMPLETIONS = {
    "pagemill esti": ["estimate"],
    "pagemill out --pdfs a.pdf --max-page-r": ["--max-page-retries"],
    "pagemill status out --js": ["--json"],
    "pagemill out --route h": ["hybrid"],
    "pagemill out --pdfs pap": ["paper.pdf"],
}
ASKING = {
    "bash": 'eval "$(pagemill completion bash)"; COMP_LINE=$LINE COMP_POINT=${#LINE}; '
    '_python_argcomplete pagemill; printf "%s\\n" "${COMPREPLY[@]}"',
    "fish": "pagemill completion fish | source; complete -C $LINE",
}


@pytest.mark.parametrize("shell", ASKING)
def test_completion(shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    Path("paper.pdf").touch()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for line, expected in COMPLETIONS.items():
        environment = os.environ | {"PATH": path, "LINE": line, "HOME": os.getcwd()}
        done = subprocess.run(
            [shell, "-c", ASKING[shell]], env=environment, capture_output=True, text=True
        )
        assert [row.split()[0] for row in done.stdout.splitlines() if row] == expected, done.stderr
