"""Writes docs/settings.md from the settings model. A test keeps the two in step."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from pagemill.cli.parser import PIECES
from pagemill.config.loading import flag_of

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
OPENING = """\
# Settings

Every setting has one name, spelt three ways. A flag overrides the environment, which overrides
the file.

| Source | Form |
|---|---|
| Flag | `--gpu-limit 64` or `--gpu_limit 64` |
| Environment | `PAGEMILL_GPU_LIMIT=64` |
| TOML file, named by `--config` or `PAGEMILL_CONFIG` | `gpu_limit = 64` |

The same names are the keywords of `pagemill.convert`, and the fields of the form in Prefect's UI.
`scripts/document_settings.py` writes this page.

Secrets are not settings, and are never saved. Give them in `PAGEMILL_API_KEY`,
`PAGEMILL_SECOND_API_KEY` and `PAGEMILL_PASSWORD`, or in Secret blocks. `--api-key` and `--password`
work too, but other users of the machine can see a command's arguments. `PAGEMILL_HOME` (default
`~/.pagemill`) holds the local servers' state.
"""


def page() -> str:
    lines = [OPENING]
    for piece in PIECES:
        lines += [f"## {piece.__doc__}", "", "| Flag | Default | Meaning |", "|---|---|---|"]
        for name, field in piece.model_fields.items():
            is_choice = get_origin(field.annotation) is Literal
            choices = " " + "\\|".join(get_args(field.annotation)) if is_choice else ""
            default = "off" if field.default is False else field.default or ""
            lines.append(f"| `{flag_of(name)}{choices}` | {default} | {field.description} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
