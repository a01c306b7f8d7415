"""The templates' environment, which the report and the viewer share."""

from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.common.messages import plural, printable_lines
from pagemill.config.recipe import ADOPTED
from pagemill.document import Page
from pagemill.report import formats
from pagemill.report.direction import direction_of

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).parent / "templates"
THEME = TEMPLATES / "theme.css"
_ENGINES = {"text": "Read from the text layer", "ocr": "Read by OCR"}


def new_environment(folder: Path) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES / "shared"]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        compact=formats.compact,
        duration=formats.unbroken_duration,
        rounded=formats.rounded,
        timestamp=formats.timestamp,
        number="{:,}".format,
        plural=plural,
        one_line=formats.one_line,
        brief=formats.brief,
        is_long=formats.is_long,
        lines=printable_lines,
        direction=direction_of,
        read_by=read_by,
    )
    return environment


def read_by(page: Page) -> str:
    engine = page.reading.engine
    if page.recipe == ADOPTED:
        return "Adopted from olmOCR"
    if page.was_read_by_model:
        return f"Read by {page.model or 'the model'}"
    return _ENGINES.get(engine, f"Read by {engine}") if engine else "No reader"
