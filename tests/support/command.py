"""The `pagemill` command in a process of its own, and the outputs that it leaves."""

import atexit
import json
import subprocess
import sys

import pandas as pd


def start(home, *arguments, environment=None, **options):
    """A running command, in a process group of its own. stderr is merged into stdout."""
    process = subprocess.Popen(
        [sys.executable, "-m", "pagemill", *map(str, arguments)],
        env=home.environment | (environment or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )
    atexit.register(process.kill)  # for the case that its test fails first
    return process


def finish(process, expect=0):
    """What the command printed, once it has ended with the expected exit code."""
    try:
        output, _ = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == expect, output
    return output


def pagemill(home, *arguments, expect=0, **options):
    return finish(start(home, *arguments, **options), expect)


def documents(workspace):
    return pd.read_parquet(workspace / "documents.parquet")


def pages(workspace):
    return pd.read_parquet(workspace / "pages.parquet")


def records(workspace):
    shards = sorted(workspace.glob("results/output_*.jsonl"))
    return [json.loads(line) for shard in shards for line in shard.read_text().splitlines()]
