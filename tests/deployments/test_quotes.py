"""What Prefect may see of a message. test_outcomes.py searches a whole server for a page's word."""

import pytest

from pagemill.engines.vlm.sanity import SanityCheck
from pagemill.errors import Junk
from pagemill.orchestration.quotes import kind_of, without_quotes
from pagemill.serving.fleet import unavailable
from pagemill.serving.replies import failure

ECHO = 'Zed) Zed. Check Zed (Zed: "Zed").\nZed; page 3: Zed. Mend Zed'


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        (f'the answer omits text: "{ECHO}" (and 2 more)', "the answer omits text"),
        (f"the answer lacks olmOCR's front matter: {ECHO!r}", None),
        (f"the server stopped the answer early ({ECHO})", "the server stopped the answer early"),
        (f"it fails on this page (HTTP 500: {ECHO})", "it fails on this page (HTTP 500)"),
        ("it took 9 s (--max-page-seconds)", "it took 9 s (--max-page-seconds)"),
        (f"it cannot read '{ECHO}'", "it cannot read"),
        (f"KeyError: {ECHO!r}", "KeyError"),
    ],
)
def test_a_pages_reason_is_cut_to_its_kind(reason, kind):
    kind = kind or reason.partition(":")[0]
    assert kind_of(reason) == kind
    for start in "page 2: ", "its end is missing; page 2 (and 7 more): ":
        assert without_quotes(start + reason) == start + kind


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        (failure("URL", 401, ECHO), "(HTTP 401). Give the right one with --api-key"),
        (failure("URL", 402, ECHO), "(HTTP 402). Add to it"),
        (failure("URL", 418, ECHO), "answered HTTP 418. Check --server and --model."),
        (failure("URL", 404, ECHO), "answered HTTP 404."),
        (unavailable(5, [f"URL: {failure('URL', 500, ECHO)}"]), "(URL: HTTP 500). Mend it"),
        (f"Waiting for URL: the reply is not a chat completion: {ECHO}.", "a chat completion."),
        (SanityCheck("m", None)._broken(Junk(f"it is no JSON: {ECHO}")), "no JSON. Check that"),
        (f"vLLM died. Its log, /a.log, ends:\n  {ECHO}\nTry less.", "log is /a.log.\nTry less."),
        (f"a.pdf is not exported as pdf: ValueError: {ECHO}.", "as pdf: ValueError."),
        ("a.pdf: the PDF is password-protected: give --password", "give --password"),
    ],
)
def test_a_message_loses_other_programs_words_and_keeps_its_advice(message, kept):
    shown = without_quotes(str(message))
    assert "Zed" not in shown
    assert kept in shown
    assert without_quotes(shown) == shown
