"""Whether docling-core loads a workspace's docling/, and exports the words of its Markdown.

    python -m venv /tmp/docling && /tmp/docling/bin/pip install docling-core
    /tmp/docling/bin/python benchmarks/docling_words.py WORKSPACE

It runs in docling-core's environment, so it imports nothing of Pagemill's.
"""

import html
import re
import sys
import unicodedata
from collections import Counter
from pathlib import Path

from docling_core.types.doc import DoclingDocument

# Tags, links' targets, the numbers of a list, and the word that marks a figure.
MARKUP = re.compile(
    r"</?(?:table|thead|tbody|t[rdh]|br|su[bp]|[bis]|a|em|strong|del)\b[^<>\n]*>|<!-- image -->"
    r"|(?<=\])\((?:https?|mailto):[^\s)]*\)|^ *(?:- )?\d+[.)] |\[Figure\b",
    re.MULTILINE,
)
INLINE = re.compile(r"</?(?:su[bp]|[bis]|a|em|strong|del)\b[^<>\n]*>|[*~`^_\\]")


def words(markdown: str) -> Counter[str]:
    text = MARKUP.sub(" ", INLINE.sub("", unicodedata.normalize("NFKC", html.unescape(markdown))))
    return Counter(re.findall(r"[^\W_]+", text))


def main(workspace: Path) -> int:
    paths = sorted(workspace.glob("docling/**/*.json"))
    total = differing = 0
    for path in paths:
        document = DoclingDocument.load_from_json(path)
        name = path.relative_to(workspace / "docling").with_suffix(".md")
        ours = words((workspace / "markdown" / name).read_text())
        # For Markdown, docling would repeat a cell that spans several, and merge header rows.
        for table in document.tables:
            for cell in table.data.table_cells:
                cell.column_header = False
                cell.end_row_offset_idx = cell.start_row_offset_idx + 1
                cell.end_col_offset_idx = cell.start_col_offset_idx + 1
        theirs = words(document.export_to_markdown())
        total += ours.total()
        differing += (ours - theirs).total() + (theirs - ours).total()
        if ours != theirs:
            print(f"{name}: lost {dict(ours - theirs)}, gained {dict(theirs - ours)}")
    print(f"{len(paths)} documents loaded. {differing:,} of {total:,} words differ.")
    return 1 if differing or not paths else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
