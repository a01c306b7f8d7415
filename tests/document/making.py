"""Documents made of Markdown or blocks, a page at a time."""

from pagemill.document import Document, Page, Reading, parse_blocks


def page(number, content, margins=(), engine="vlm", **fields):
    blocks = parse_blocks(content) if isinstance(content, str) else list(content)
    reading = Reading(blocks=blocks, margin_blocks=list(margins), engine=engine)
    fields.setdefault("status", "ok" if blocks else "blank")
    return Page(number=number, recipe="any", reading=reading, **fields)


def assemble(*contents, **options):
    pages = [x if isinstance(x, Page) else page(at, x) for at, x in enumerate(contents, 1)]
    return Document.assemble("a.pdf", pages, **options)


def table(*rows, header=1):
    tags = ["th"] * header + ["td"] * len(rows)
    cells = ("".join(f"<{t}>{x}</{t}>" for x in row) for t, row in zip(tags, rows, strict=False))
    return "\n".join(["<table>", *(f"<tr>{row}</tr>" for row in cells), "</table>"])
