"""What the searchable copy keeps of its input, and what it must not keep."""

import datetime
import io
import re
import shutil
import subprocess

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs7
from pikepdf import Dictionary, Name
from PIL import Image, ImageOps

from pagemill.cli import main
from pagemill.document import Reading, parse_blocks
from pagemill.document.page import PlacedWord
from tests.support.stored import pages_of, store

SECRET = b"Moriarty"
IMAGE = b"q 200 0 0 100 0 0 cm /Scan Do Q "
OCR = b"BT /F 10 Tf 3 Tr 20 50 Td (Moriarty) Tj ET "
DRAWN = b"BT /F 10 Tf 20 50 Td (Moriarty) Tj ET "
OLD_LAYERS = {
    "plain": {"content": IMAGE + OCR},
    "beside-a-stamp": {
        "content": IMAGE + b"BT /F 9 Tf 12 TL 3 Tr 20 80 Td (Moriarty) ' 0 Tr (ABC001) ' ET"
    },
    "in-a-shared-form": {"content": IMAGE + b"/Form Do", "form": OCR},
    "mode-set-outside-its-form": {"content": IMAGE + b"3 Tr /Form Do", "form": DRAWN},
    "under-the-image": {"content": DRAWN + IMAGE},
    "actual-text": {"content": IMAGE + b"/Span <</ActualText (Moriarty)>> BDC " + OCR + b"EMC"},
}
LOCKS = {
    f"locked-{revision}-{user}-{owner}.pdf": (revision, user, owner)
    for revision, user, owner in [
        (3, "sesame", "unknown"),
        (4, "unknown", "sesame"),
        (4, "pässe", "unknown"),
        (6, "unknown", "sesame"),
        (6, "", "unknown"),
    ]
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def scan(content=IMAGE, form=b""):
    """Its second page is blank, and shares the first one's resources."""
    pdf = pikepdf.new()
    image = {"Width": 1, "Height": 1, "ColorSpace": Name.DeviceGray, "BitsPerComponent": 8}
    fonts = {"/F": Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)}
    drawing = {"BBox": [0, 0, 200, 100], "Resources": Dictionary(Font=fonts)}
    objects = Dictionary(
        Scan=pdf.make_stream(b"\xd0", Subtype=Name.Image, **image),
        Form=pdf.make_stream(form, Subtype=Name.Form, **drawing),
    )
    resources = pdf.make_indirect(Dictionary(Font=fonts, XObject=objects))
    for own in content, b"":
        page = pdf.add_blank_page(page_size=(200, 100))
        page.Contents, page.Resources = pdf.make_stream(own), resources
    return pdf


def saved(pdf, **options):
    pdf.save(file := io.BytesIO(), **options)
    return file.getvalue()


def tagged():
    pdf = scan(IMAGE + b"/Form Do", b"/P <</MCID 0>> BDC " + OCR + b"EMC")
    page = pdf.pages[0].obj
    content = Dictionary(Type=Name.MCR, MCID=0, Stm=page.Resources.XObject.Form)
    element = Dictionary(S=Name.P, Pg=page, K=[content], ActualText=SECRET.decode())
    pdf.Root.StructTreeRoot = Dictionary(K=pdf.make_indirect(element))
    pdf.Root.MarkInfo = Dictionary(Marked=True)
    with pdf.open_metadata() as claims:
        claims["pdfaid:part"], claims["pdfaid:conformance"] = "2", "A"
        claims["{http://www.aiim.org/pdfua/ns/id/}part"], claims["dc:title"] = "1", "Deed"
    return saved(pdf)


def with_signature_field(**entries):
    pdf = scan()
    look = pdf.make_stream(b"0 0 9 9 re f", Subtype=Name.Form, BBox=[0, 0, 9, 9])
    widget = {"Subtype": Name.Widget, "Rect": [5, 5, 25, 25], "AP": Dictionary(N=look), "F": 4}
    field = pdf.make_indirect(Dictionary(FT=Name.Sig, T="Signature", **widget, **entries))
    pdf.pages[0].Annots, pdf.Root.AcroForm = [field], Dictionary(Fields=[field], SigFlags=3)
    return saved(pdf)


def signed():
    unknown = Dictionary(Contents=b"\0" * 2000, ByteRange=[10**9] * 4, Type=Name.Sig)
    unknown.Filter, unknown.SubFilter = Name("/Adobe.PPKLite"), Name("/adbe.pkcs7.detached")
    data = with_signature_field(V=unknown)
    start, end = re.search(rb"<0{4000}>", data).span()
    ranges = b"0 %d %d %d" % (start, end, len(data) - end)
    data = re.sub(rb"(1000000000 ){4}", lambda found: ranges.ljust(len(found[0])), data)
    key, now = rsa.generate_private_key(65537, 2048), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=Test")
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now)
    signature = (
        pkcs7.PKCS7SignatureBuilder(data[:start] + data[end:])
        .add_signer(certificate.sign(key, hashes.SHA256()), key, hashes.SHA256())
        .sign(
            serialization.Encoding.DER,
            [pkcs7.PKCS7Options.DetachedSignature, pkcs7.PKCS7Options.Binary],
        )
    )
    return data[: start + 1] + signature.hex().encode().ljust(4000, b"0") + data[end - 1 :]


def locked(revision, user, owner):
    allow, aes = pikepdf.Permissions(extract=False), revision > 3
    lock = pikepdf.Encryption(owner, user, revision, allow, aes=aes, metadata=aes)
    return saved(scan(), encryption=lock)


def photo(orientation=1, mode="RGB", format="JPEG", **options):
    image = Image.new("RGB", (64, 32), "white")
    image.paste("black", (0, 0, 16, 16))
    (exif := Image.Exif())[0x0112] = orientation
    image.convert(mode).save(file := io.BytesIO(), format, exif=exif, dpi=(72, 72), **options)
    return file.getvalue()


PHOTOS = {f"turned-{orientation}.jpg": photo(orientation) for orientation in range(1, 9)} | {
    "cmyk.jpg": photo(6, "CMYK"),
    "phone.jpg": photo(6, format="MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]),
}


def reading(text, words=None):
    placed = [
        PlacedWord(f"{word} ", n / 8, 0.2, (n + 0.8) / 8, 0.2, 0.06)
        for n, word in enumerate((words or text).split())
    ]
    return Reading(blocks=parse_blocks(text), words=placed, engine="ocr")


def convert(folder, inputs, readings=()):
    (folder / "in").mkdir()
    for name, data in inputs.items():
        (folder / "in" / name).write_bytes(data)

    def read(name):
        own = dict(readings).get(name, reading("Paid in full"))
        (first,) = pages_of(own, layer="bad earlier OCR")
        return [first, *pages_of("", "")[1:]] if name.endswith(".pdf") else [first]

    store(folder / "out", [folder / "in"], read)


def export(folder, *flags):
    command = ["export", str(folder / "out"), "pdf", "--processes=1", *flags]
    return main.run(command), {path.stem: path for path in folder.glob("out/pdf/**/*.pdf")}


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """By stem: the input's bytes, and the path of its export."""
    folder = tmp_path_factory.mktemp("copies")
    inputs = {f"{name}.pdf": saved(scan(**layer)) for name, layer in OLD_LAYERS.items()}
    inputs |= {name: locked(*lock) for name, lock in LOCKS.items()} | PHOTOS
    inputs |= {"tagged.pdf": tagged(), "unsigned.pdf": with_signature_field()}
    inputs |= {"damaged.pdf": locked(6, "sesame", "unknown").replace(b"/Pages 2", b"/Pages 0")}
    inputs |= {"bar.pdf": saved(scan(IMAGE + OCR + b" ")), "all.pdf": saved(scan(OCR + IMAGE))}
    readings = {
        "bar.pdf": reading("Paid [Redacted] in full", "Paid Moriarty [Redacted] in fu- ll"),
        "all.pdf": Reading(blocks=parse_blocks("[Redacted]"), engine="vlm"),
    }
    convert(folder, inputs, readings)
    _, paths = export(folder, "--password=sesame", "--password=pässe")
    return {name[:-4]: (data, paths.get(name[:-4])) for name, data in inputs.items()}


def text_of(path, password=None):
    return pdfium.PdfDocument(path, password)[0].get_textpage().get_text_range()


def pixels(source):
    (pdf := pdfium.PdfDocument(source)).init_forms()
    return np.asarray(pdf[0].render().to_pil().convert("L"), int)


def holds(path, text):
    """In any object, whether or not another refers to it, and in any earlier revision."""
    with pikepdf.open(path) as pdf:
        objects = [each for each in pdf.objects if isinstance(each, pikepdf.Object)]
        found = [
            o.read_bytes() if isinstance(o, pikepdf.Stream) else o.unparse(True) for o in objects
        ]
    return text in b"".join([path.read_bytes(), *found]) or path.read_bytes().count(b"%%EOF") > 1


@pytest.mark.parametrize("name", [*OLD_LAYERS, "tagged", "bar", "all"])
def test_the_earlier_ocr_text_is_not_in_the_file(copies, name):
    data, path = copies[name]
    assert not holds(path, SECRET)
    assert (pixels(path) == pixels(data)).all()


def test_the_new_layer_has_only_the_words_of_the_reading(copies):
    assert text_of(copies["bar"][1]).split() == ["Paid", "in", "fu-", "ll"]
    assert text_of(copies["all"][1]) == ""


def test_a_copy_with_untagged_text_does_not_claim_to_be_accessible(copies):
    with pikepdf.open(copies["tagged"][1]) as pdf:
        claims = pdf.open_metadata()
        assert (claims.pdfa_status, claims["dc:title"]) == ("2B", "Deed")
        assert not [key for key in claims if "pdfua" in key]
        assert pdf.Root.MarkInfo.Suspects


@needs("qpdf")
@pytest.mark.parametrize("name", LOCKS)
def test_both_passwords_work_as_before(copies, tmp_path, name):
    def shown(path, password):
        command = ["qpdf", "--show-encryption", f"--password={password}", path]
        return subprocess.run(command, capture_output=True, check=True).stdout

    (data, path), (_, user, owner) = copies[name[:-4]], LOCKS[name]
    (tmp_path / name).write_bytes(data)
    for password, role in (user, b"user"), (owner, b"owner"):
        assert b"Supplied password is %s password" % role in shown(path, password)
        assert shown(path, password) == shown(tmp_path / name, password)
        assert text_of(path, password).strip() == "Paid in full"


def test_a_damaged_file_stays_locked(copies):
    with pytest.raises(pikepdf.PasswordError):
        pikepdf.open(copies["damaged"][1])
    for password in "sesame", "unknown":
        assert text_of(copies["damaged"][1], password).strip() == "Paid in full"


@pytest.mark.parametrize("name", PHOTOS)
def test_a_jpeg_goes_in_as_it_is_and_stands_upright(copies, name):
    data, path = copies[name[:-4]]
    assert data in path.read_bytes()
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("L")
    assert ((pixels(path) < 128) == (np.asarray(upright) < 128)).all()


def test_an_empty_signature_field_is_no_signature(copies):
    assert text_of(copies["unsigned"][1]).strip() == "Paid in full"


@needs("pdfsig")
def test_a_signed_scan_stays_valid_until_the_user_gives_that_up(tmp_path, capsys):
    def verdict(path):
        return subprocess.run(["pdfsig", "-nocert", path], capture_output=True, text=True).stdout

    convert(tmp_path, {"deed.pdf": (data := signed())})
    assert "Signature is Valid" in verdict(tmp_path / "in/deed.pdf")
    code, paths = export(tmp_path)
    assert "Signature is Valid" in verdict(paths["deed"])
    assert (code, paths["deed"].read_bytes()) == (0, data)
    said = " ".join(capsys.readouterr().err.split())
    assert "deed.pdf is signed" in said and "--invalidate-digital-signatures" in said
    for flags in ["--invalidate-digital-signatures"], []:  # the workspace keeps the choice
        assert export(tmp_path, *flags)[0] == 0
        assert text_of(paths["deed"]).strip() == "Paid in full"
    assert "Signature Validation" not in verdict(paths["deed"])
    assert (pixels(paths["deed"]) == pixels(data)).all()
