"""The types of the settings whose values need checking or tidying."""

import re
from collections.abc import Iterable
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

from pagemill.config import selection
from pagemill.config.ocr_languages import LANGUAGES
from pagemill.config.registry import installed

ENGINE_CHOICES = ("auto", "vlm", "cpu")
# The engines behind those choices, which are no choices themselves.
_STAGES = ("plain-text", "text", "ocr", "vlm")
_AZURE_QUERY = re.compile(r"(api-version=[\w.-]+)?")


def engine_choices() -> list[str]:
    return [*ENGINE_CHOICES, *(name for name in installed("engine") if name not in _STAGES)]


def _installed_engine(name: str) -> str:
    if name not in ENGINE_CHOICES and name not in engine_choices():
        raise ValueError(f"choose one of {', '.join(engine_choices())}")
    return name


def _installed_exporters(names: list[str]) -> list[str]:
    if unknown := [name for name in names if name not in installed("exporter")]:
        kinds = ", ".join(installed("exporter"))
        raise ValueError(f"there is no export {unknown[0]!r}; choose among {kinds}")
    return names


def _known_languages(value: object) -> str:
    given = value if isinstance(value, list | tuple) else str(value or "").split(",")
    codes = {str(code).strip().lower() for code in given} - {""}
    if unknown := sorted(codes - LANGUAGES):
        raise ValueError(f"{unknown[0]!r} is none of {', '.join(sorted(LANGUAGES))}")
    return ",".join(sorted(codes))


def _page_ranges(value: object) -> str | None:
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = ",".join(map(str, value))
    return None if value is None else selection.normalise(str(value))


def _no_secrets(arguments: list[str]) -> list[str]:
    flags = {argument.partition("=")[0].replace("_", "-") for argument in arguments}
    if flags & {"--hf-token", "--api-key"}:
        raise ValueError("a secret cannot be an argument for vLLM; set HF_TOKEN instead")
    return arguments


def _base_urls(urls: list[str]) -> list[str]:
    return list(dict.fromkeys(map(_base_url, urls)))


def _base_url(url: str) -> str:
    url = url.strip()
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.username or parts.password or not _AZURE_QUERY.fullmatch(parts.query):
        raise ValueError(
            "a URL cannot carry a key, or a query other than api-version; give the key with "
            "--api-key"
        )
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{url!r} is not a URL such as http://localhost:8000/v1")
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}{'?' * bool(parts.query)}{parts.query}"


_ONE_OR_SEVERAL = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])

EngineName = Annotated[str, AfterValidator(_installed_engine)]
ExporterNames = Annotated[list[str], _ONE_OR_SEVERAL, AfterValidator(_installed_exporters)]
Languages = Annotated[str, BeforeValidator(_known_languages)]
PageRanges = Annotated[str | None, BeforeValidator(_page_ranges)]
ServerUrls = Annotated[list[str], _ONE_OR_SEVERAL, AfterValidator(_base_urls)]
VllmArguments = Annotated[list[str], AfterValidator(_no_secrets)]
