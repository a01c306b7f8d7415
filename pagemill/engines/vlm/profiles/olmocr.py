"""olmOCR's answers: a front matter of five keys, then Markdown."""

import re
from functools import cache

from pagemill.document import Reading, parse_blocks
from pagemill.engines.vlm.profiles.markdown import normalise
from pagemill.errors import PageError, SetupError

_BOOLEAN = "([Tt]rue|[Ff]alse)"
_VALUES = {
    "primary_language": "([a-z]{2,3}|null)",
    "is_rotation_valid": _BOOLEAN,
    "rotation_correction": "(0|90|180|270)",
    "is_table": _BOOLEAN,
    "is_diagram": _BOOLEAN,
}
GRAMMAR = "".join(
    [r"---\n", *(rf"{key}: {value}\n" for key, value in _VALUES.items()), r"---(\n[\s\S]*)?"]
)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,1000}?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)


@cache
def trained_prompt() -> str:
    try:
        from olmocr.prompts import build_no_anchoring_v4_yaml_prompt
    except ImportError:
        raise SetupError(
            "olmOCR-2 needs the prompt that it was trained on, which comes in its makers' package. "
            "Run `pip install 'olmocr>=0.4.27,<0.5'` where Pagemill is installed, or "
            "`pip install '.[olmocr]'` in a clone of Pagemill."
        ) from None
    return str(build_no_anchoring_v4_yaml_prompt())


def parse(answer: str) -> Reading:
    front = _FRONT_MATTER.match(answer)
    if not front:
        raise PageError(f"the answer lacks olmOCR's front matter: {answer[:40]!r}")
    # Not read as YAML, in which Norwegian's code `no` is a boolean.
    pairs = (line.partition(":") for line in front[1].lower().splitlines())
    values = {key.strip(): value.strip(" \t\"'") for key, _, value in pairs}
    for key, pattern in _VALUES.items():
        if key != "primary_language" and not re.fullmatch(pattern, values.get(key, "")):
            raise PageError(f"the answer's front matter has no valid {key}")
    language = values.get("primary_language", "")
    upright = values["is_rotation_valid"] == "true"
    return Reading(
        engine="vlm",
        blocks=parse_blocks(normalise(answer[front.end() :])),
        rotation=0 if upright else int(values["rotation_correction"]),
        language=None if language in ("", "null", "none", "~") else language,
        is_table=values["is_table"] == "true",
        is_diagram=values["is_diagram"] == "true",
    )
