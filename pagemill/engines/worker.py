"""A page process: it keeps a few files open, and runs the jobs of jobs.py on them."""

from importlib import import_module

from pagemill.pdf.child import serve
from pagemill.pdf.opening import OpenFiles

if __name__ == "__main__":
    import_module("pagemill.engines.source_page")  # now, and not within the first page's time limit
    files = OpenFiles()
    serve(lambda job: job.run(files))
