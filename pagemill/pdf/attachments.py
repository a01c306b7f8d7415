"""The names of the files that are attached to a PDF, or to one of its pages."""

from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.pdf.handle import Handle

if TYPE_CHECKING:
    import pikepdf

    from pagemill.pdf.opening import OpenFiles


class ListAttachments(Struct):
    """A job for a page process. PDFium would have to parse every page to find its paper clips."""

    handle: Handle

    def run(self, files: "OpenFiles") -> tuple[str, ...]:
        from pagemill.pdf.pdf_file import PdfFile

        if not isinstance(files.get(self.handle), PdfFile):
            return ()
        from pagemill.pdf.repair import open_with_qpdf

        try:
            with open_with_qpdf(self.handle.path, self.handle.credentials.passwords) as pdf:
                return tuple(map(_name, _embedded(pdf)))
        except Exception:  # qpdf reports damage as many kinds of error; the pages are readable
            return ()


def _embedded(pdf: "pikepdf.Pdf") -> list["pikepdf.Object"]:
    """Each file specification that has its file inside the PDF, once."""
    from pikepdf import Array

    specifications: list[pikepdf.Object] = [attached.obj for attached in pdf.attachments.values()]
    for page in pdf.pages:
        if isinstance(annotations := page.obj.get("/Annots"), Array):
            specifications += (a.FS for a in annotations if _has(a, "/FS"))
    by_streams = {
        frozenset(stream.objgen for stream in each.EF.as_dict().values()): each
        for each in specifications
        if _has(each, "/EF")
    }
    return list(by_streams.values())


def _has(value: object, key: str) -> bool:
    from pikepdf import Dictionary

    return isinstance(value, Dictionary) and key in value


def _name(specification: "pikepdf.Object") -> str:
    name = str(specification.get("/UF") or specification.get("/F") or "unnamed")
    return name.encode(errors="replace").decode()[:500]
