"""The H-scores that the papers print."""

import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import NamedTuple


class PrintedRow(NamedTuple):
    """One method's scores by (source, target), in one paper's table."""

    method: str
    citation: str
    scores: Mapping[tuple[str, ...], float]
    note: str | None


def printed_rows(benchmark: str, split: str) -> Iterator[PrintedRow]:
    """The rows for a benchmark under one of its named splits."""
    text = (resources.files("unida_jax.reporting") / "printed.toml").read_text("utf-8")
    for table in tomllib.loads(text)["table"]:
        if (table["benchmark"], table["split"]) == (benchmark, split):
            tasks = [tuple(task.split(":")) for task in table["tasks"]]
            citation = f"{table['paper']} paper, Table {table['number']}"
            for method, scores in table["rows"].items():
                by_task = dict(zip(tasks, scores, strict=True))
                yield PrintedRow(method, citation, by_task, table.get("note"))
