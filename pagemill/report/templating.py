"""The templates' environment and filters, which the report and the viewer share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.common.messages import duration, plural, printable, printable_lines, shortened
from pagemill.config.recipe import ADOPTED
from pagemill.document import Page

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).parent / "templates"
THEME = TEMPLATES / "theme.css"
_ENGINES = {"text": "Read from the text layer", "ocr": "Read by OCR"}
_MOST_CHARACTERS = 400
_BRIEF_CHARACTERS = 160


def new_environment(folder: Path) -> "jinja2.Environment":
    import jinja2

    from pagemill.report.prose import direction_of, to_html

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES / "shared"]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        compact=compact,
        duration=unbroken_duration,
        rounded=rounded,
        timestamp=timestamp,
        number="{:,}".format,
        plural=plural,
        one_line=one_line,
        brief=brief,
        is_long=is_long,
        lines=printable_lines,
        direction=direction_of,
        prose=to_html,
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


def rounded(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


def compact(count: int) -> str:
    for size, suffix in ((1e9, " B"), (1e6, " M")):
        if count >= size:
            return rounded(count / size) + suffix
    return f"{count:,}"


def unbroken_duration(seconds: float) -> str:
    return duration(seconds).replace(" ", "\xa0")


def timestamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def one_line(text: str) -> str:
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}…{text[-_MOST_CHARACTERS // 2 :]}"
    return printable(text)


def brief(text: str) -> str:
    """Its beginning, on one line."""
    return printable(" ".join(shortened(text, _BRIEF_CHARACTERS).split()))


def is_long(text: str) -> bool:
    return len(text) > _BRIEF_CHARACTERS
