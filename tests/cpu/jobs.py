"""The engines' jobs for a file's first page, done in this process."""

from pagemill.config.credentials import Credentials
from pagemill.engines.jobs import ImageSize, OnPage, Prefetch
from pagemill.engines.ocr import ReadScan
from pagemill.engines.text import ReadLayer
from pagemill.engines.vlm.jobs import CheckAnswer
from pagemill.engines.vlm.profiles.catalog import find_profile
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.opening import OpenFiles


def run(path, job):
    handle = Handle(path, stamp_of(path), Credentials(), 300)
    return OnPage(handle, 1, job).run(OpenFiles()).value


def on_cpu(path):
    return run(path, ReadLayer(False, False)) or run(path, ReadScan(False))


def by_model(path, answer, repair=True):
    """What becomes of a model's Markdown for the page."""
    _, amount = run(path, Prefetch(ImageSize(1288), upright=False))
    profile = find_profile("any", "generic")
    return run(path, CheckAnswer(answer, None, 0, profile, amount, repair))
