"""Tables of scores, and their text as Markdown, LaTeX or CSV."""

import statistics
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from unida_jax import files
from unida_jax.reporting.markdown import aligned, escape, pipe_table


@dataclass(frozen=True)
class Cell:
    """A score over some seeds. A printed one has neither deviation nor seeds."""

    mean: float
    deviation: float | None = None
    seeds: int | None = None

    @classmethod
    def of(cls, scores: Collection[float]) -> "Cell":
        """The mean and sample deviation of each seed's score."""
        deviation = statistics.stdev(scores) if len(scores) > 1 else None
        return cls(statistics.fmean(scores), deviation, len(scores))

    def __str__(self) -> str:
        return f"{self.mean:.1f}" + ("" if self.deviation is None else f" ± {self.deviation:.1f}")


@dataclass(frozen=True)
class TableRow:
    """One method and setting. `seeds` counts those that were started in any task."""

    method: str
    detail: str
    cells: Sequence[Cell | None]
    mean: Cell | None
    seeds: int | None = None
    oracle: bool = False


@dataclass(frozen=True)
class Table:
    """One metric on one benchmark and split. `settings` are those that all our rows share."""

    metric: str
    subject: str
    settings: str
    tasks: Sequence[tuple[str, str]]
    task_names: Sequence[str]
    rows: Sequence[TableRow]
    notes: Sequence[str]


_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"→": r"$\to$", "±": r"$\pm$", "–": "--"}
)
_FIT = (
    r"\providecommand{\resizebox}[3]{#3}"
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
)


def markdown(tables: Sequence[Table]) -> str:
    """Pipe tables, each with its caption and notes."""
    parts: list[str] = []
    for table in tables:
        notes = "\n".join(f"- {escape(note)}" for note in table.notes)
        parts += filter(None, [escape(_caption(table)), pipe_table(_lines(table)), notes])
    return "\n\n".join(parts) + "\n"


def latex(tables: Sequence[Table]) -> str:
    """Floats that need the package booktabs. With graphicx, a wide one shrinks to the line."""

    def escape(text: str) -> str:
        return " ".join(text.split()).translate(_LATEX)

    parts = []
    for table in tables:
        lines = aligned(_lines(table), escape)
        header, *body = (" & ".join(line) + r" \\" for line in lines)
        caption = escape(" ".join([_caption(table), *table.notes]))
        parts += [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", _FIT]
        parts += [rf"\begin{{tabular}}{{l{'r' * len(lines[0][1:])}}}", r"\toprule", header]
        parts += [r"\midrule", *body, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
    return "\n".join(parts)


def csv(tables: Sequence[Table]) -> str:
    """One sheet for all the tables, with each number in a column of its own."""
    records = []
    for table in tables:
        for row in table.rows:
            shared = table.settings if row.seeds else ""
            record: dict[str, object] = {
                "method": row.method,
                "settings": ", ".join(filter(None, [shared, row.detail])),
                "oracle": row.oracle,
                "data": table.subject,
                "metric": table.metric,
            }
            names = ["mean", *map(":".join, table.tasks)]
            for name, cell in zip(names, [row.mean, *row.cells], strict=True):
                numbers = (cell.mean, cell.deviation, cell.seeds) if cell else (None, None, None)
                for suffix, number in zip(("", " std", " seeds"), numbers, strict=True):
                    record[name + suffix] = None if number is None else round(number, 4)
            records.append(record)
    columns = list(dict.fromkeys(name for record in records for name in record))
    return files.csv_text([columns, *([record.get(c) for c in columns] for record in records)])


FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "markdown": markdown,
    "latex": latex,
    "csv": csv,
}


def _caption(table: Table) -> str:
    subject = f" on {table.subject}" if table.subject else ""
    settings = f" ({table.settings})" if table.settings else ""
    return f"{table.metric}{subject}{settings}: mean ± standard deviation over seeds."


def _lines(table: Table) -> list[list[str]]:
    """The header's and each row's texts."""
    means = ["Mean"] if len(table.tasks) > 1 else []
    lines = [["Method", *table.task_names, *means, "Seeds"]]
    for row in table.rows:
        detail = ", ".join(filter(None, ["oracle" if row.oracle else "", row.detail]))
        cells = [_cell_text(cell, row) for cell in [*row.cells, *(row.mean for _ in means)]]
        label = f"{row.method} ({detail})" if detail else row.method
        lines.append([label, *cells, str(row.seeds or "")])
    return lines


def _cell_text(cell: Cell | None, row: TableRow) -> str:
    if cell is None:
        return "–"
    return str(cell) + (f" (n={cell.seeds})" if cell.seeds != row.seeds else "")
