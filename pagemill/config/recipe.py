"""How pages are read, reduced to the keys under which their checkpoints are kept."""

import hashlib

from msgspec import Struct

from pagemill.settings import EngineSettings

ADOPTED = "adopted"  # the key of pages that another tool converted
# Raise this when the CPU engine reads pages better. Older pages stay until `retry --outdated`.
CPU_VERSION = 4
# The same for the checks of a model's answer, which `retry --outdated` repeats with no request.
REPAIR_VERSION = 3


class Recipe(Struct, frozen=True, omit_defaults=True):
    model: str = ""  # empty for the CPU engine
    profile: str = ""
    fingerprint: str = ""  # of the profile's prompt and sampling
    longest_side: int = 0
    hybrid: bool = False
    keep_margins: bool = False
    engine: str = ""  # another package's, with or without the model
    ocr_languages: str = ""
    second: "Recipe | None" = None  # for doubtful pages; it is no part of the keys

    @classmethod
    def for_cpu(cls, settings: EngineSettings) -> "Recipe":
        return cls(
            keep_margins=settings.keep_margins,
            engine=settings.plugin_engine,
            ocr_languages=settings.ocr_languages,
        )

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys that make up a document: the main engine's, then that of spared pages.

        The route is no part of the model's key, so a change of route repeats no request.
        """
        margins = "+margins" if self.keep_margins else ""
        if self.engine and not self.model:
            return (f"engine-{self.engine}",)
        if not self.model:
            languages = f"+ocr-{self.ocr_languages}" if self.ocr_languages else ""
            return (f"cpu{margins}{languages}",)
        parts = f"{self.model}\n{self.fingerprint}\n{self.longest_side}"
        reader = f"engine-{self.engine}" if self.engine else "vlm"
        main = f"{reader}-{hashlib.sha256(parts.encode()).hexdigest()[:12]}"
        return (main, f"spared{margins}") if self.hybrid else (main,)

    def accepts(self, keys: tuple[str, ...]) -> bool:
        """Whether a document made under `keys` needs no more work under this recipe."""
        return keys == (ADOPTED,) or (bool(keys) and set(keys) <= set(self.keys))

    def describe(self) -> str:
        if not self.model:
            languages = f" (OCR for {self.ocr_languages})" if self.ocr_languages else ""
            return f"the {self.engine or 'CPU'} engine{languages}"
        route = ", hybrid route" if self.hybrid else ""
        then = f", and then {self.second.describe()} for doubtful pages" if self.second else ""
        by = f"the {self.engine} engine on " if self.engine else ""
        return f"{by}{self.model} (profile {self.profile}, {self.longest_side} px{route}){then}"


def used_model(keys: tuple[str, ...]) -> bool:
    return bool(keys) and not keys[0].startswith("cpu")
