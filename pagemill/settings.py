"""The one settings model behind the command line, the form in Prefect's UI and the docs.

Each part of the library takes only its own group. Secrets are not settings, since settings
become flow parameters and are saved in the workspace: see `pagemill.config.credentials`.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pagemill.config.types import (
    ENGINE_CHOICES,
    EngineName,
    ExporterNames,
    Languages,
    PageRanges,
    ServerUrls,
    VllmArguments,
    engine_choices,
)
from pagemill.document.chunking import DEFAULT_CHUNK_SIZE, DEFAULT_CHUNK_TOKENS, LEAST_CHUNK_SIZE

__all__ = ["Settings"]

DEFAULT_MODEL = "allenai/olmOCR-2-7B-1025-FP8"
STANDARD_EXPORTS = ("dolma", "pages")
REQUESTS_PER_COPY = 1600


class SettingsGroup(BaseModel):
    # A form sends every default as if it had been typed. So to give a setting its default must
    # change nothing, and one whose default depends on the machine or the run defaults to None.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class EngineSettings(SettingsGroup):
    """How pages are read"""

    engine: EngineName = Field(
        "auto",
        description="vlm, cpu, or an engine that another package adds. auto is the VLM when there "
        "is a server or a GPU, and else the CPU.",
        json_schema_extra=lambda schema: schema.update(enum=[*engine_choices()]),
    )
    route: Literal["all", "hybrid"] = Field(
        "all", description="hybrid spares the VLM the plain pages that have a sound text layer."
    )
    model: str | None = Field(
        None,
        description=f"Hub id, folder or S3 prefix (default {DEFAULT_MODEL}). With a server, "
        "the served name (default: the one that it serves).",
    )
    profile: str | None = Field(
        None, description="Model profile: a name or a TOML file. Default: found by model name."
    )
    prompt: str | None = Field(None, description="The instruction, in place of the profile's.")
    target_longest_image_dim: int | None = Field(
        None, ge=64, le=8192, description="Longest side of a page image. Default: the profile's."
    )
    guided_decoding: bool = Field(False, description="Hold the model to its answer's format.")
    no_repair: bool = Field(
        False, description="Keep the model's answer as it came. It is still checked and flagged."
    )
    max_page_retries: int = Field(
        8, ge=1, le=100, description="Attempts in all at one page before it falls back to the CPU."
    )
    keep_margins: bool = Field(
        False, description="Keep running headers, footers and page numbers in CPU-read text."
    )
    ocr_languages: Languages = Field(
        "",
        description="Languages of scans that the CPU reads, such as ru,en. Vietnamese, and "
        "scripts other than Latin, Chinese and Japanese, need Tesseract and the language's data.",
    )

    @property
    def plugin_engine(self) -> str:
        """The engine, if another package adds it."""
        return "" if self.engine in ENGINE_CHOICES else self.engine


class ServerSettings(SettingsGroup):
    """The model server"""

    server: ServerUrls = Field(
        [], description="Base URL of an OpenAI-compatible server. Several share the work."
    )
    api_key_block: str | None = Field(
        None, description="Name of the Prefect Secret block that holds the server's key."
    )
    max_concurrent_requests: int | None = Field(
        None,
        ge=1,
        description="Most requests in flight from this run to one server. Default: "
        f"{REQUESTS_PER_COPY} for each of its copies of the model.",
    )
    max_server_ready_timeout: float = Field(
        600, gt=0, description="Seconds to wait for a server or a store that is starting or down."
    )
    request_timeout: float = Field(
        300, gt=0, description="Seconds of silence after which a request is sent again."
    )


class SecondStageSettings(SettingsGroup):
    """A stronger model, for the pages that the first leaves in doubt or fails on"""

    second_server: ServerUrls = Field([], description="Its server. Default: the first model's.")
    second_model: str | None = Field(
        None, description="Its served name. Default: the one that its server serves."
    )
    second_profile: str | None = Field(None, description="Its profile. Default: found by name.")
    second_api_key_block: str | None = Field(
        None, description="Name of the Prefect Secret block that holds its server's key."
    )

    @property
    def has_second_stage(self) -> bool:
        return bool(self.second_server or self.second_model)


class SlotSettings(SettingsGroup):
    """The shared GPU limit"""

    gpu_limit: int | None = Field(
        None,
        ge=1,
        description="Set Prefect's limit on the tag. Default: its live value, or 512 for each "
        "copy of the model that Pagemill starts.",
    )
    gpu_tag: str = Field(
        "gpu", pattern=r"^[\w.-]+$", description="The tag that names this pool of GPUs."
    )
    slots: Literal["leased", "per-task"] = Field(
        "leased", description="Lease the limit's slots in blocks, or tag each page's task."
    )

    task_per: Literal["auto", "page", "document"] = Field(
        "auto",
        description="What a Prefect task covers. document costs Prefect far less. auto is a page, "
        "until those tasks hold the run back.",
    )


class LaunchSettings(SettingsGroup):
    """The vLLM that Pagemill starts when no server is given"""

    vllm_command: str | None = Field(
        None, description="Command that runs vLLM. Default: vllm on PATH, or a private install."
    )
    gpu_memory_utilization: float | None = Field(
        None, gt=0, le=1, description="Share of GPU memory for vLLM."
    )
    max_model_len: int | None = Field(
        None, ge=1, description="Context length. Default: the profile's."
    )
    tensor_parallel_size: int = Field(1, ge=1, description="GPUs that share each layer.")
    data_parallel_size: int | None = Field(
        None, ge=1, description="Copies of the model. Default: one on each idle GPU."
    )
    pipeline_parallel_size: int = Field(1, ge=1, description="Stages that the layers split into.")
    port: int | None = Field(None, ge=1, le=65535, description="Port. Default: a free one.")
    vllm_args: VllmArguments = Field([], description="Further arguments for vllm serve.")


class InputSettings(SettingsGroup):
    """Inputs"""

    pdf_profile: str | None = Field(None, description="AWS profile for reading inputs.")
    pdf_endpoint_url: str | None = Field(None, description="S3 endpoint for reading inputs.")
    password_block: str | None = Field(
        None, description="Name of the Prefect Secret block that holds the PDFs' password."
    )
    apply_filter: bool = Field(
        False, description="Keep only English documents that are neither forms nor spam."
    )
    pages: PageRanges = Field(
        None, description="Only these pages of each input, such as 1-5,9. A full run reuses them."
    )
    prune: bool = Field(
        False, description="Remove the inputs that were deleted or renamed from every output."
    )


class OutputSettings(SettingsGroup):
    """The workspace"""

    workspace_profile: str | None = Field(None, description="AWS profile for the workspace.")
    workspace_endpoint_url: str | None = Field(None, description="S3 endpoint for the workspace.")
    max_page_error_rate: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Keep a document out of results/ when a larger share of its pages fell back "
        "or failed. Its Markdown and pages are kept.",
    )


class ExportSettings(SettingsGroup):
    """Further outputs"""

    export: ExporterNames = Field(
        [],
        description="blocks, chunks, figures, docling, pdf, or an export that another package "
        "adds. Later runs keep it current.",
    )
    chunk_size: int | None = Field(
        None,
        ge=LEAST_CHUNK_SIZE,
        description="Most characters or tokens in a chunk. Default: the workspace's last, or "
        f"{DEFAULT_CHUNK_SIZE} characters, or {DEFAULT_CHUNK_TOKENS} tokens.",
    )
    chunk_tokenizer: str | None = Field(
        None,
        min_length=1,
        description="Count a chunk's size in this embedding model's tokens: its Hub id, or the "
        "path of its tokenizer.json. `characters` undoes that. The workspace keeps it.",
    )
    invalidate_digital_signatures: bool = Field(
        False,
        description="Add text to signed PDFs too in the pdf export, whose copies then lose their "
        "signatures. The workspace keeps this until that export is removed.",
    )


class RunSettings(SettingsGroup):
    """Scheduling and budgets"""

    work_pool: str | None = Field(
        None, description="Hand the batches to the workers of this Prefect work pool."
    )
    pages_per_group: int = Field(2000, ge=1, description="Pages in a batch, roughly.")
    workers: int = Field(20, ge=1, description="Batches in progress at once, at the most.")
    processes: int | None = Field(
        None, ge=1, description="Processes that render and read pages. Default: one a core."
    )
    max_pages: int | None = Field(
        None, ge=1, description="Stop cleanly after this many pages; the same command goes on."
    )
    max_tokens: int | None = Field(
        None, ge=1, description="Stop cleanly after about this many tokens, in and out."
    )


class Limits(SettingsGroup):
    """Limits, past which an input or a page is refused"""

    max_file_mb: int = Field(4096, ge=1, description="Size of one file.")
    max_file_pages: int = Field(50_000, ge=1, description="Pages in one file.")
    max_image_megapixels: int = Field(300, ge=1, description="Pixels in an input image.")
    max_page_seconds: float = Field(120, gt=0, description="Time to render or read one page.")
    max_page_memory_mb: int = Field(4096, ge=128, description="Memory to render or read one page.")
    max_archive_members: int = Field(1_000_000, ge=1, description="Members of one archive.")
    max_archive_gb: float = Field(1024, gt=0, description="Unpacked size of one archive.")
    max_answer_kb: int = Field(512, ge=1, description="Size of the model's answer for one page.")


class Settings(
    Limits,
    RunSettings,
    ExportSettings,
    OutputSettings,
    InputSettings,
    LaunchSettings,
    SlotSettings,
    SecondStageSettings,
    ServerSettings,
    EngineSettings,
):
    """Everything that can be set for a conversion. The defaults suit most runs."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.work_pool and (self.max_pages or self.max_tokens):
            raise ValueError("a budget is kept by one process, so it cannot go with a work pool")
        if self.task_per == "document" and self.slots == "per-task":
            raise ValueError("--slots per-task needs a task for each page, and so --task-per page")
        if self.second_model and not (self.second_server or self.server):
            raise ValueError("--second-model needs a server: give --second-server")
        return self

    def for_second_stage(self) -> "Settings":
        """These settings with the second model in the first one's place, under the same limits."""
        own = {"prompt", "target_longest_image_dim", *SecondStageSettings.model_fields}
        return Settings.restored(
            {name: value for name, value in self.saved().items() if name not in own}
            | {"engine": "vlm", "server": self.second_server or self.server}
            | {"model": self.second_model, "profile": self.second_profile}
        )

    def saved(self) -> dict[str, Any]:
        """What differs from the defaults, as JSON."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        """Settings that only a later release has are passed over."""
        return cls.model_validate({k: v for k, v in saved.items() if k in cls.model_fields})

    def workspace_access(self) -> dict[str, Any]:
        """What a later command must be told. It finds the other settings in the workspace."""
        names = {"workspace_profile", "workspace_endpoint_url"}
        return self.model_dump(include=names, exclude_defaults=True)

    def for_retry(self, changes: "Settings") -> "Settings":
        """These settings with the changes, less whatever belonged to what the changes replace."""
        new = changes.saved()
        void = {"route", "max_pages", "max_tokens", "apply_filter", "prune"}
        void |= set(ExportSettings.model_fields)
        if "server" in new or "vllm_command" in new:
            void |= {"engine", "server", "model", "api_key_block"}
        if "second_server" in new or ("server" in new and not self.second_server):
            void |= set(SecondStageSettings.model_fields)
        if "server" in new or "model" in new:
            void |= {"profile", "prompt", "target_longest_image_dim"}
        return Settings.restored({k: v for k, v in self.saved().items() if k not in void} | new)


READ_SERVER_WAIT_SECONDS = 30  # somebody is waiting for the result, which a run's default ignores
# Those that bear on reading a single document. Secret blocks are Prefect's, so they are a run's.
READ_SETTINGS = frozenset(
    name
    for group in (EngineSettings, ServerSettings, SecondStageSettings, LaunchSettings, Limits)
    for name in group.model_fields
    if not name.endswith("_block") and not name.startswith("max_archive_")
) | {"pages", "processes", "pdf_profile", "pdf_endpoint_url"}
