"""A workspace's state in sentences, for the end of a run and for `status`."""

from pagemill.common.messages import command, plural, printable
from pagemill.config.loading import flags_of
from pagemill.settings import Settings
from pagemill.workspace.summary import Summary

_PROBLEMS_SHOWN = 10


def closing_lines(summary: Summary, workspace: str, settings: Settings, budget: str) -> list[str]:
    where = printable(workspace.rstrip("/"))
    lines = [f"{summary.describe()}.", summary.describe_changes(), *summary.describe_stages()]
    if summary.repairs:
        repairs, pages = plural(summary.repairs, "repair"), plural(summary.repaired_pages, "page")
        lines.append(f"The model's answers needed {repairs}, on {pages}.")
    if summary.spared_pages:
        read = sum(summary.pages.values()) - summary.pages["blank"] - summary.pages["pending"]
        lines.append(
            f"Hybrid routing spared the model {summary.spared_pages:,} of "
            f"{plural(read, 'page')} ({summary.spared_pages / read:.0%})."
        )
    lines += [
        f"  Markdown  {where}/markdown/",
        f"  Dolma     {where}/results/",
        f"  Tables    {where}/documents.parquet, pages.parquet",
        f"  Report    {where}/report.html",
        *([f"  Exports   {', '.join(settings.export)}, in {where}/"] if settings.export else []),
        *attention_lines(summary, workspace, settings),
    ]
    if budget and summary.documents["pending"]:
        lines.append(f"Stopped at the budget of {budget}. The same command continues.")
        lines.append(
            "A document is written when it is whole. To read a few pages, use --pages 1-3."
        )
    elif pending := summary.documents["pending"]:
        lines.append(f"{plural(pending, 'document')} pending: run the conversion again.")
    return lines


def attention_lines(summary: Summary, workspace: str, settings: Settings) -> list[str]:
    lines = []
    access = flags_of(settings.workspace_access())
    retry = command("pagemill", "retry", workspace, *access)
    if troubled := summary.troubled:
        lines.append("Needs attention:")
        lines += [
            printable(f"  {problem.status:<8} {problem.source}: {problem.reason}")
            for problem in summary.problems[:_PROBLEMS_SHOWN]
        ]
        if troubled > _PROBLEMS_SHOWN:
            lines.append(f"  and {troubled - _PROBLEMS_SHOWN:,} more, in documents.parquet")
        lines.append(f"Once the causes are mended: {retry}")
    if summary.gone:
        prune = command("pagemill", "prune", workspace, *access)
        lines.append(f"To remove {plural(summary.gone, 'failed input')} since deleted: {prune}")
    if suspect := summary.pages["suspect"]:
        lines.append(f"{plural(suspect, 'suspect page')}, with reasons in pages.parquet.")
        lines.append(f"To try these again: {retry} --suspect")
    if excerpts := summary.excerpts:
        lines.append(
            f"{plural(excerpts, 'document')} read in part: run without --pages for the rest."
        )
    if outdated := summary.outdated_documents:
        lines.append(f"An older version of Pagemill made {plural(outdated, 'document')}.")
        lines.append(f"To bring these up to date, with no request to a model: {retry} --outdated")
    return lines
