"""Finding a profile, what it asks of the server, and users' own files."""

import sys

import pytest

from pagemill.engines.vlm.profiles import find_profile, olmocr
from pagemill.errors import SetupError, UsageError


def own(tmp_path, text, encoding="utf-8", name="mine.toml"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return find_profile("any", str(tmp_path / name))


def parts(profile):
    (message,) = profile.request("data:", attempt=1, guided=False)["messages"]
    return [part["type"] for part in message["content"]]


@pytest.mark.parametrize(
    ("model", "name", "order"),
    [
        ("allenai/olmOCR-2-7B-1025-FP8", "olmocr-2", ["text", "image_url"]),
        ("olmocr", "olmocr-2", ["text", "image_url"]),
        ("lightonai/LightOnOCR-2-1B", "lightonocr-2", ["image_url"]),
        ("/data/olmocr/granite-docling-258M/", "granite-docling", ["image_url", "text"]),
        ("Qwen/Qwen3-VL-8B-Instruct", "generic", ["text", "image_url"]),
    ],
)
def test_a_profile_is_found_by_the_models_name_or_its_own(model, name, order):
    profile = find_profile(model)
    assert (profile.name, parts(profile)) == (name, order)
    assert find_profile("olmocr", name.upper()) == profile
    heat = [profile.request("u", attempt=n, guided=False)["temperature"] for n in range(1, 20)]
    assert heat == sorted(heat)
    assert heat[0] < heat[-1] == 1


def test_fingerprints_never_drift():
    """A change here makes every existing workspace send its pages again."""
    names = ["olmocr-2", "lightonocr-2", "granite-docling", "generic"]
    assert [find_profile("", name).fingerprint() for name in names] == [
        "cf670eb7aa04190d",
        "e96d73e3fecba931",
        "59d5da5a42516ea1",
        "9474c2eec830093f",
    ]


def test_only_what_shapes_the_answer_changes_the_fingerprint(tmp_path):
    generic = find_profile("any").fingerprint()
    same = 'longest_side = 900\nmax_tokens = 99\nserver_args = ["--enforce-eager"]'
    assert own(tmp_path, same).fingerprint() == generic
    for change in ('prompt = "Read."', "dpi = 99", "temperatures = [0.5]", "[request]\ntop_k = 3"):
        assert own(tmp_path, change).fingerprint() != generic


def test_a_missing_prompt_package_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "olmocr.prompts", None)
    olmocr.trained_prompt.cache_clear()
    with pytest.raises(SetupError, match="pip install 'olmocr"):
        find_profile("olmocr").prompt_text()


def test_a_file_extends_a_built_in_profile(tmp_path):
    profile = own(tmp_path, 'base = "granite-docling"\ndpi = 100\n[request]\nseed = 1')
    body = profile.request("u", attempt=1, guided=True)
    assert (profile.dpi, body["seed"], body["skip_special_tokens"]) == (100, 1, False)


def test_files_saved_on_windows_give_the_same_profile(tmp_path):
    for text in ('prompt = """Lis\nça"""\n', 'prompt_file = "p.txt"\n'):
        (tmp_path / "p.txt").write_bytes("Lis\r\nça\r\n".encode("utf-8-sig"))
        profile = own(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig", "MINE.TOML")
        assert profile.prompt_text() == "Lis\nça"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("promt = 'x'", "unknown field `promt`"),
        ("dpi = 'high'", "`dpi`"),
        ("dpi = nan", "`dpi`"),
        ("prompt = ", "line 1|end of document"),
        ("temperatures = []", "temperatures"),
        ("base = 'nope'", "olmocr-2"),
        ("prompt_file = 'gone.txt'", "gone.txt"),
        ("max_tokens = 99999", "max_model_len"),
        ("[request]\nstream = false", "cannot set stream"),
        ("#" * (2 << 20), "larger than 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(UsageError, match=f"mine.toml.*({cause})"):
        own(tmp_path, text)


def test_an_unknown_name_or_encoding_is_refused(tmp_path):
    with pytest.raises(UsageError, match="granite-docling"):
        find_profile("any", "granit")
    with pytest.raises(UsageError, match="save it as UTF-8"):
        own(tmp_path, "dpi = 100", "utf-16")
