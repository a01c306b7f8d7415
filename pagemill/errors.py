"""Exit codes, and one error class for each party that a failure can belong to."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    UNFINISHED = 1
    USAGE = 2
    ATTENTION = 3
    INTERRUPTED = 130


class PagemillError(Exception):
    """Its message names the thing, the cause and what to do next."""

    exit_code = ExitCode.UNFINISHED
    original: "PagemillError | None" = None  # if this one is what Prefect may see of it


class UnexpectedError(Exception):
    """What Prefect may see of an error that is none of Pagemill's own."""

    original: Exception | None = None


def original(error: Exception) -> Exception:
    """The error with its whole message, for the terminal and the workspace."""
    return (isinstance(error, PagemillError | UnexpectedError) and error.original) or error


class UsageError(PagemillError):
    """The command or its settings make no sense. Nothing was started."""

    exit_code = ExitCode.USAGE


class SetupError(PagemillError):
    """No page can succeed as things are set up. The run stops, and its inputs stay pending."""


class ServerUnavailable(SetupError):
    """The model server has given no answer for longer than the user allows."""


class WorkspaceError(PagemillError):
    """The workspace cannot be read or written. The run stops; what it holds stays whole."""


class DocumentError(PagemillError):
    """One input cannot be converted. Its row gives this reason, and the run goes on.

    `lasting` means that the file's own bytes are at fault, so that another try is pointless
    until they change. A failed read, a missing password or a limit is not lasting.
    """

    exit_code = ExitCode.ATTENTION

    def __init__(self, reason: str, *, lasting: bool = True) -> None:
        super().__init__(reason)
        self.lasting = lasting


class PageError(PagemillError):
    """One attempt at one page failed through the page's own fault. `final` rules out another."""

    def __init__(self, reason: str, *, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final


class EmptyAnswer(PageError):
    """The model found no text on a page that has ink."""


class Junk(PageError):
    """No sound model would write this, whatever the page."""


class PageProcessError(PageError):
    """The work on a page crashed its process, or passed the limit on time or memory."""
