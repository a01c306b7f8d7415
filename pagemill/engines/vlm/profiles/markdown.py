r"""One Markdown convention for every model.

Tables are HTML, formulas stand between \( \) or \[ \], and a figure is `[Figure: description]`.
Code and plain prose pass through unchanged. Every pattern has a bounded reach, since an answer
may be any junk.
"""

import html
import re

from pagemill.document.table import Cell, Row, Table

_THOUGHT = re.compile(r"\s*<think>.*?</think>", re.DOTALL)
_WRAPPER = re.compile(r"(`{3,})(markdown|md|html|text|yaml|)[ \t]*\n(.*)\n\1", re.DOTALL | re.I)
_FENCED = re.compile(
    r"^[ \t]{0,8}(`{3,}+|~{3,}+)[^`\n]*\n.*?(?:^[ \t]{0,8}\1|\Z)", re.DOTALL | re.MULTILINE
)
_INLINE = re.compile(
    r"""(?=[`\\$!<])(?:
      `[^`\n]{1,500}` | \\\((?:[^\\\n]|\\[^()]){1,500}+\\\) | \\[\\$]
    | \$\$(?P<display>(?:[^$\\]|\\.){1,4000}+)\$\$
    | (?<!\$)\$(?![\s$])(?P<inline>(?:[^$\\\n]|\\.){1,500}+)(?<!\s)\$(?![0-9$])
    | !\[(?P<alt>(?:[^\[\]]|\[[^\[\]]{0,200}+\]){0,2000}+)\]\((?:[^()\n]|\([^()\n]{0,99}+\))*+\)
      (?:\d{1,4},\d{1,4},\d{1,4},\d{1,4})?  # the box that some models append
    | <img\b(?P<img>[^<>]*+)>
    )""",
    re.VERBOSE | re.DOTALL,
)
_ALT = re.compile(r"""\balt=(["'])(.*?)\1""", re.DOTALL)
_MATH_MARK = re.compile(r"\\[A-Za-z]|[\^=]|_[{\w]")
_SYMBOLS_ONLY = re.compile(r"(?!.*[A-Za-z]{2})(?=.*\w).*[\w)\]}|'%!*]|[A-Za-z]{1,4}", re.DOTALL)
_RULE_CELL = re.compile(r":?-+:?")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_BARE_MARKUP = re.compile(r"<(?!/?(?:br|su[bp]|[biu]|em|strong) ?/?>)|&(?!#?\w{1,10};)")
_BOLD = re.compile(r"\*\*([^*]+)\*\*")


def unwrap(answer: str) -> str:
    """The answer without a reasoning model's thoughts, or a code fence around all of it."""
    if thought := _THOUGHT.match(answer):
        answer = answer[thought.end() :]
    answer = answer.replace("\r\n", "\n").strip()
    if answer.endswith("```") and (wrapper := _WRAPPER.fullmatch(answer)):
        fence, language, inside = wrapper.groups()
        if language.lower() in ("markdown", "md") or fence not in inside:
            return inside.strip()
    return answer


def normalise(text: str) -> str:
    parts, position = [], 0
    for code in _FENCED.finditer(text) if "```" in text or "~~~" in text else ():
        parts += [_outside_code(text[position : code.start()]), code[0]]
        position = code.end()
    return "".join([*parts, _outside_code(text[position:])]).strip()


def figure(description: str) -> str:
    description = " ".join(description.split())
    if description.lower() in ("", "image", "figure"):
        return "[Figure]"
    return f"[Figure: {description}]"


def _outside_code(text: str) -> str:
    text = _INLINE.sub(_rewrite, text)
    return _html_tables(text) if "|" in text else text


def _rewrite(match: re.Match[str]) -> str:
    kind = match.lastgroup
    if kind == "alt":
        return figure(match[kind])
    if kind == "img":
        alt = _ALT.search(match[kind])
        return figure(alt[2] if alt else "")
    if kind and _is_math(match[kind]):
        return rf"\[{match[kind]}\]" if kind == "display" else rf"\({match[kind]}\)"
    return match[0]


def _is_math(text: str) -> bool:
    """Whether what stands between two dollar signs is a formula, and not prose about money."""
    if "</" in text or "\n\n" in text.strip() or text.endswith(("/", ":", "(")):
        return False
    return bool(_MATH_MARK.search(text) or _SYMBOLS_ONLY.fullmatch(text.strip()))


def _html_tables(text: str) -> str:
    lines, result, at = text.split("\n"), [], 0
    while at < len(lines):
        if at + 1 == len(lines) or not _starts_table(lines[at], lines[at + 1]):
            result.append(lines[at])
            at += 1
            continue
        rows = [_row(lines[at], is_th=True)] if any(_cells(lines[at])) else []
        at += 2
        while at < len(lines) and "|" in lines[at]:
            rows.append(_row(lines[at], is_th=False))
            at += 1
        result.append(Table(rows).to_html())
        # HTML lasts until a blank line, and would swallow Markdown that follows at once.
        if at < len(lines) and lines[at].strip():
            result.append("")
    return "\n".join(result)


def _starts_table(header: str, rule: str) -> bool:
    return "|" in header and "|" in rule and all(map(_RULE_CELL.fullmatch, _cells(rule)))


def _cells(line: str) -> list[str]:
    cells = _CELL_BORDER.split(line.strip().removeprefix("|"))
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    return [cell.strip().replace(r"\|", "|") for cell in cells]


def _row(line: str, *, is_th: bool) -> Row:
    escaped = (_BARE_MARKUP.sub(lambda mark: html.escape(mark[0]), cell) for cell in _cells(line))
    return Row([Cell(_BOLD.sub(r"<b>\1</b>", cell), is_th) for cell in escaped])
