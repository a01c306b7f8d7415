"""A page process: it keeps a few files open, and runs the jobs of jobs.py on them."""

from functools import partial
from importlib import import_module
from typing import Any

from pagemill.pdf.child import serve
from pagemill.pdf.opening import OpenFiles


def run(files: OpenFiles, job: Any) -> object:
    with files.job():
        return job.run(files)


if __name__ == "__main__":
    import_module("pagemill.engines.source_page")  # now, and not within the first page's time limit
    files = OpenFiles()
    serve(partial(run, files))
