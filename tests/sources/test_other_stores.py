"""Stores such as Google's and Azure's, simulated with errors of the shape that theirs have."""

import uuid

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import pagemill
from pagemill.errors import UsageError
from pagemill.pipeline.usage import check_conversion
from pagemill.settings import Settings
from tests.sources.making import write
from tests.support.stored import holding, pages_of, store


class Cloud(MemoryFileSystem):
    protocol = "cloud"
    faults = []  # noqa: RUF012

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("cloud://"))

    def info(self, path, **options):
        self._fail()
        return super().info(path, **options)

    def _open(self, path, mode="rb", **options):
        if mode != "rb":
            return super()._open(path, mode, **options)
        return fsspec.spec.AbstractBufferedFile(self, path, size=super().info(path)["size"])

    def cat_file(self, path, start=None, end=None, **options):
        self._fail()
        return super().cat_file(path, start, end)

    def _fail(self):
        if self.faults and (fault := self.faults.pop(0)):
            raise fault


@pytest.fixture
def root(inputs, monkeypatch):
    fsspec.register_implementation("cloud", Cloud, clobber=True)
    monkeypatch.setattr(Cloud, "faults", [])
    return f"cloud://{uuid.uuid4().hex}"


def error(name="HttpError", **fields):
    return type(name, (Exception,), fields)("no")


@pytest.mark.parametrize(
    "fault",
    [error(code=503), error(code="429"), error(status_code=500), error("ServiceRequestError")],
)
def test_an_outage_is_waited_out_in_listing_and_in_reading(inputs, root, fault):
    Cloud().pipe_file(f"{root}/a.pdf", b"A")
    Cloud.faults += [fault] * 2
    found = inputs.find(f"{root}/a.pdf")
    Cloud.faults += [None, fault, fault]
    assert (inputs.contents(found), Cloud.faults) == ([b"A"], [])


@pytest.mark.parametrize(
    "fault", [error(code=401), error(status_code=403), OSError("Forbidden: a")]
)
def test_a_refusal_says_what_to_check(inputs, root, fault):
    Cloud.faults.append(fault)
    assert "check the credentials" in inputs.find(f"{root}/a.pdf")[0].problem


def test_a_workspace_there_is_read_and_never_run_on(root, tmp_path):
    write("a.pdf")
    store(tmp_path / "out", ["a.pdf"], lambda _: pages_of("The text."))
    for path in filter(lambda path: path.is_file(), (tmp_path / "out").rglob("*")):
        Cloud().pipe_file(f"{root}/{path.relative_to(tmp_path / 'out')}", path.read_bytes())
    assert list(pagemill.open_workspace(root).documents(text=True).text) == ["The text."]
    with pytest.raises(UsageError, match="copy it whole"):
        check_conversion(root, ["a.pdf"], Settings())
    with pytest.raises(UsageError, match="no safe lock"):
        holding(root, print)
