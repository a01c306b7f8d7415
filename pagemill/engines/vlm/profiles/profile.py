"""One model's prompt, image size, sampling, answer format and server flags."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta

from pagemill.common.home import home
from pagemill.document import Reading, parse_blocks
from pagemill.engines.vlm.profiles import doctags, markdown, olmocr, regions
from pagemill.errors import SetupError

Temperature = Annotated[float, Meta(ge=0, le=2)]

# The client depends on these, or the profile has a key of its own for them.
RESERVED_FIELDS = frozenset(
    {"model", "messages", "stream", "stream_options", "n", "temperature", "max_tokens"}
)


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The fields are the keys of a profile's TOML file."""

    name: str
    served_as: tuple[str, ...] = ()  # parts of a model's name, in lower case, that select it
    format: Literal["markdown", "olmocr", "doctags", "grounding", "layout-json"] = "markdown"
    prompt: str | None = None  # None: the repository's, or olmOCR's own for that format
    prompt_prefix: str = ""  # special tokens that the model needs in front of any prompt
    repository: str = ""  # a Hub id or a folder
    repository_prompt: str = ""  # the file there that holds the prompt, if `prompt` is None
    layout: regions.JsonLayout = regions.JsonLayout()
    image_first: bool = False
    longest_side: Annotated[int, Meta(ge=64, le=8192)]
    dpi: Annotated[float, Meta(gt=0, le=1200)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)]
    max_model_len: Annotated[int, Meta(ge=1)]
    temperatures: Annotated[tuple[Temperature, ...], Meta(min_length=1)]  # one an attempt
    request_fields: dict[str, object] = msgspec.field(name="request", default_factory=dict)
    server_args: tuple[str, ...] = ()
    takes_max_pixels: bool = False  # its image processor does, as Qwen-VL's

    def __post_init__(self) -> None:
        if reserved := sorted(RESERVED_FIELDS & self.request_fields.keys()):
            raise ValueError(
                f"[request] cannot set {', '.join(reserved)} (the keys temperatures and "
                "max_tokens go above it, and the rest belongs to Pagemill)"
            )
        if self.max_tokens >= self.max_model_len:
            raise ValueError(
                f"max_tokens ({self.max_tokens}) leaves no room for the image within "
                f"max_model_len ({self.max_model_len})"
            )

    def prompt_text(self) -> str:
        if self.prompt is not None:
            return self.prompt_prefix + self.prompt
        if self.repository_prompt:
            return self.prompt_prefix + read_prompt(self.repository, self.repository_prompt)
        if self.format == "layout-json":
            raise SetupError(
                f"The profile {self.name} needs the prompt that its model was trained on. Give it "
                "with --prompt, or in a profile's prompt_file; docs/models.md says where it is."
            )
        return olmocr.trained_prompt() if self.format == "olmocr" else ""

    @property
    def reports_rotation(self) -> bool:
        return self.format == "olmocr"

    def fingerprint(self) -> str:
        """A digest of what shapes the answer. With the longest side, it keys the checkpoints."""
        # Limits and later attempts' temperatures are left out, so that tuning them to rescue a
        # few pages does not redo all those that succeeded.
        shape = [self.format, self.prompt_text(), self.image_first, self.dpi, self.temperatures[0]]
        encoded = msgspec.json.encode([*shape, self.request_fields], order="sorted")
        return hashlib.sha256(encoded).hexdigest()[:16]

    def request(self, image_url: str, *, attempt: int, guided: bool) -> dict[str, object]:
        """The model's own part of a chat completion request. Attempts count from 1."""
        content: list[object] = [{"type": "image_url", "image_url": {"url": image_url}}]
        if prompt := self.prompt_text():
            content.insert(int(self.image_first), {"type": "text", "text": prompt})
        body: dict[str, object] = {
            "messages": [{"role": "user", "content": content}],
            "temperature": self.temperatures[min(attempt, len(self.temperatures)) - 1],
            "max_tokens": self.max_tokens,
        }
        if guided and self.format == "olmocr":
            body["structured_outputs"] = {"regex": olmocr.GRAMMAR}
        return body | self.request_fields

    def parse(self, answer: str, image: tuple[int, int] | None = None) -> Reading:
        """Raises PageError for an answer that is not in the model's format.

        A `rotation` asks for the page to be turned counter-clockwise by so much and sent again.
        `image` is the width and height of what the model was shown.
        """
        answer = markdown.unwrap(answer)
        if self.format == "olmocr":
            return olmocr.parse(answer)
        if self.format == "doctags":
            return doctags.parse(answer)
        if self.format == "grounding":
            return regions.parse_grounding(answer)
        if self.format == "layout-json":
            return regions.parse_json(answer, self.layout, image)
        return Reading(engine="vlm", blocks=parse_blocks(markdown.normalise(answer)))


@cache
def read_prompt(repository: str, name: str) -> str:
    """A file of the model's folder, or else of the Hub. It is kept, as a new one redoes all."""
    file = Path(repository).expanduser() / name
    if not file.is_file():
        file = home("prompts") / quote(f"{repository}/{name}", safe="")
    if not file.is_file():
        staged = file.with_name(f"{file.name}.{os.getpid()}")
        staged.write_bytes(_download(repository, name))
        staged.replace(file)
    return file.read_text(encoding="utf-8-sig").removesuffix("\n")


def _download(repository: str, name: str) -> bytes:
    import httpx

    hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    token = os.environ.get("HF_TOKEN")
    url = f"{hub.rstrip('/')}/{quote(repository)}/resolve/main/{quote(name)}"
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    try:
        return httpx.get(url, headers=headers, follow_redirects=True).raise_for_status().content
    except httpx.HTTPError as error:
        failed = isinstance(error, httpx.HTTPStatusError) and f"HTTP {error.response.status_code}"
        raise SetupError(
            f"The prompt {name} of {repository} cannot be downloaded "
            f"({failed or type(error).__name__}). Give its text with --prompt."
        ) from None
