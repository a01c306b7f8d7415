"""A workspace's state in sentences, for the end of a run and for `status`."""

import shlex

from pagemill.workspace.summary import Summary, plural

_PROBLEMS_SHOWN = 10


def closing_lines(summary: Summary, workspace: str, budget: str) -> list[str]:
    where = printable(workspace.rstrip("/"))
    lines = [f"{summary.describe()}."]
    if summary.spared_pages:
        pages = sum(summary.pages.values()) - summary.pages["blank"] - summary.pages["pending"]
        lines.append(
            f"Hybrid routing spared the model {summary.spared_pages:,} of "
            f"{plural(pages, 'page')} ({summary.spared_pages / pages:.0%})."
        )
    lines += [
        f"  Markdown  {where}/markdown/",
        f"  Dolma     {where}/results/",
        f"  Tables    {where}/documents.parquet, pages.parquet",
        f"  Report    {where}/report.html",
        *attention_lines(summary, workspace),
    ]
    if budget and summary.documents["pending"]:
        lines.append(f"Stopped at the budget of {budget}. The same command continues.")
    elif pending := summary.documents["pending"]:
        lines.append(f"{plural(pending, 'document')} pending: run the conversion again.")
    return lines


def attention_lines(summary: Summary, workspace: str) -> list[str]:
    lines = []
    retry = f"pagemill retry {printable(shlex.quote(workspace))}"
    if troubled := summary.documents["failed"] + summary.documents["partial"]:
        lines.append("Needs attention:")
        lines += [
            printable(f"  {problem.status:<8} {problem.source}: {problem.reason}")
            for problem in summary.problems[:_PROBLEMS_SHOWN]
        ]
        if troubled > _PROBLEMS_SHOWN:
            lines.append(f"  and {troubled - _PROBLEMS_SHOWN:,} more, in documents.parquet")
        lines.append(f"To try these again: {retry}")
    if suspect := summary.pages["suspect"]:
        lines.append(f"{plural(suspect, 'suspect page')}, with reasons in pages.parquet.")
        lines.append(f"To try these again: {retry} --suspect")
    return lines


def printable(text: str) -> str:
    """A file's name must not be able to drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours} h {minutes:02} min"
        if hours
        else f"{minutes} min {rest:02} s"
        if minutes
        else f"{rest} s"
    )
