"""A page process that only renders pictures, so it starts faster than an engine's."""

import io
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from pagemill.errors import PageError
from pagemill.pdf.child import serve
from pagemill.pdf.handle import Handle
from pagemill.pdf.image_file import resample
from pagemill.pdf.opening import OpenFiles
from pagemill.pdf.pdf_file import PdfFile, render
from pagemill.report.jobs import Picture, RenderPicture

_files = OpenFiles()


@_files.job()
def render_page(job: RenderPicture) -> Picture:
    file = _files.get(_readable(job.handle, job.repaired))
    if isinstance(file, PdfFile):
        with file.page(job.page) as page:
            if not min(page.get_size()) > 0:
                raise PageError("the page has no area")
            pixels = render(page, job.longest_side / max(page.get_size()))
    else:
        pixels = resample(file.frame(job.page), job.longest_side)
    image = Image.fromarray(np.rot90(pixels, job.rotation // 90))
    data = io.BytesIO()
    image.save(data, "WEBP", quality=job.quality, method=0)
    return Picture(data.getvalue(), *image.size)


@lru_cache(maxsize=8)
def _readable(handle: Handle, repaired: Path) -> Handle:
    return _files.inspect(handle, repaired).handle


if __name__ == "__main__":
    serve(render_page)
