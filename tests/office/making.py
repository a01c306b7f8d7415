"""Office files, written as OpenDocument here, and saved in other formats by LibreOffice."""

import io
import shutil
import subprocess
import zipfile

import pytest

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")

_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_SPACES = {
    name: f"{_ODF}:{name}:1.0"
    for name in ("office", "text", "table", "style", "script", "presentation")
}
_SPACES |= {
    "draw": f"{_ODF}:drawing:1.0",
    "svg": f"{_ODF}:svg-compatible:1.0",
    "fo": f"{_ODF}:xsl-fo-compatible:1.0",
    "of": f"{_ODF}:of:1.2",
    "xlink": "http://www.w3.org/1999/xlink",
    "dc": "http://purl.org/dc/elements/1.1/",
    "ooo": "http://openoffice.org/2004/office",
    "dom": "http://www.w3.org/2001/xml-events",
}
_STYLES = """<office:automatic-styles>
<style:style style:name="narrow" style:family="table-column">
<style:table-column-properties style:column-width="1cm"/></style:style>
<style:style style:name="skipped" style:family="drawing-page">
<style:drawing-page-properties presentation:visibility="hidden"/></style:style>
<style:style style:name="large" style:family="paragraph">
<style:text-properties fo:font-size="24pt"/></style:style>
<style:style style:name="hidden" style:family="table">
<style:table-properties table:display="false"/></style:style></office:automatic-styles>"""


def open_document(kind, body, scripts="", files=None):
    media = f"application/vnd.oasis.opendocument.{kind}"
    spaces = " ".join(f'xmlns:{name}="{url}"' for name, url in _SPACES.items())
    content = (
        f'<office:document-content {spaces} office:version="1.2">{scripts}{_STYLES}<office:body>'
        f"<office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    files = {"content.xml": content, **(files or {})}
    entries = "".join(
        f'<m:file-entry m:full-path="{path}" m:media-type="{type}"/>'
        for path, type in {"/": media, **dict.fromkeys(files, "text/xml")}.items()
    )
    manifest = f'<m:manifest xmlns:m="{_ODF}:manifest:1.0" m:version="1.2">{entries}</m:manifest>'
    manifest = manifest.replace("m:", "manifest:").replace("xmlns:m=", "xmlns:manifest=")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {"mimetype": media, **files, "META-INF/manifest.xml": manifest}.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def paragraph(text):
    return f"<text:p>{text}</text:p>"


def comment(text):
    return f"<office:annotation>{paragraph(text)}</office:annotation>"


def cell(value, more=""):
    number = f'"float" office:value="{value}"' if isinstance(value, int) else '"string"'
    return (
        f"<table:table-cell office:value-type={number}>{more}{paragraph(value)}</table:table-cell>"
    )


def row(values, attributes=""):
    cells = (value if str(value).startswith("<") else cell(value) for value in values)
    return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"


def sheet(name, rows, attributes="", first=""):
    """Its columns are too narrow for what they hold."""
    columns = '<table:table-column table:style-name="narrow" table:number-columns-repeated="60"/>'
    rows = "".join(each if isinstance(each, str) else row(each) for each in rows)
    return f'<table:table table:name="{name}" {attributes}>{first}{columns}{rows}</table:table>'


def frame(content):
    place = 'svg:x="2cm" svg:y="3cm" svg:width="14cm" svg:height="6cm"'
    return f'<draw:frame text:anchor-type="as-char" {place}>{content}</draw:frame>'


def slide(text, attributes=""):
    box = frame(f"<draw:text-box>{paragraph(text)}</draw:text-box>")
    return f"<draw:page {attributes}>{box}</draw:page>"


def saved_as(path, extension):
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", extension, path.name]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
    return path.with_suffix(f".{extension}")
