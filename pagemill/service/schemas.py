"""The service's answers, as its OpenAPI file describes them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from pagemill.document import BlockKind, PageStatus

Format = Literal["markdown", "blocks", "chunks"]
JobState = Literal["queued", "running", "done", "failed"]


class Problem(BaseModel):
    detail: str


class Place(BaseModel):
    """In shares of the page, from its top left."""

    page: int
    x0: float
    y0: float
    x1: float
    y1: float


class Page(BaseModel):
    page: int
    label: str
    status: PageStatus
    engine: str | None
    reason: str
    start: int = Field(description="Of its part of the Markdown, in characters.")
    end: int


class Doubt(BaseModel):
    page: int
    kind: str
    reason: str
    box: tuple[float, float, float, float] | None


class Passage(BaseModel):
    text: str
    section: list[str]
    pages: list[int]
    boxes: list[Place]
    start: int | None
    end: int | None


class Block(Passage):
    kind: BlockKind
    level: int
    doubt: str | None


class Chunk(Passage):
    id: str


class Result(BaseModel):
    """It has `text`, `blocks` or `chunks`, as `format` asks."""

    source: str
    pages: list[Page]
    doubts: list[Doubt] = Field(description="Each reason to distrust the text.")
    text: str | None = None
    blocks: list[Block] | None = None
    chunks: list[Chunk] | None = None


class Job(BaseModel):
    id: str
    source: str
    state: JobState
    pages: int
    pages_done: int = 0
    reason: str = Field("", description="Why it failed.")
    expires: datetime | None = Field(None, description="When it is deleted, once it has ended.")


class LoadedPage(BaseModel):
    page_content: str
    metadata: dict[str, str | int]
