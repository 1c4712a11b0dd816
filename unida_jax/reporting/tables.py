"""From the runs below a folder to tables of mean and deviation by task."""

import collections
import logging
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from unida_jax.config import Fields
from unida_jax.data.benchmarks.catalogue import BENCHMARKS, Benchmark, DomainPair
from unida_jax.data.names import some
from unida_jax.errors import UserError, check_choice
from unida_jax.evaluation.summary import HEADLINES
from unida_jax.reporting.printed import printed_rows
from unida_jax.reporting.records import Group, Record, group_alike, read_records
from unida_jax.reporting.table_formats import FORMATS, Cell, Table, TableRow
from unida_jax.runs.folder import local_folder

logger = logging.getLogger(__name__)

_COUNTS = ("split.common", "split.source_private", "split.target_private")
_PAPERS_SETTINGS = {"backbone": "resnet50", "frozen": False, "image_size": 224}


class Text(str):
    """A string that a notebook or a prompt shows as it would be printed."""

    __repr__ = str.__str__


class MarkdownText(Text):
    """A string that a notebook renders."""

    def _repr_markdown_(self) -> str:
        return str(self)


def table(
    folder: str | Path, format: str = "markdown", metric: str | None = None, printed: bool = True
) -> str:
    """The scores of the runs below a folder: a table for each benchmark and split.

    Args:
        format: "markdown", "latex" or "csv".
        metric: A number in result.json. By default the H-score, or known accuracy where the target
            has no unknown class.
        printed: Whether to add the papers' rows for the same split and tasks.
    """
    check_choice("format", format, FORMATS)
    blocks = collections.defaultdict(list)
    for record in _scored_records(local_folder(folder), metric):
        config = record.run.config
        blocks[config.benchmark, config.split.counts, metric or _metric(record)].append(record)
    tables = [_table(*key, blocks[key], printed) for key in sorted(blocks, key=str)]
    return (MarkdownText if format == "markdown" else Text)(FORMATS[format](tables))


def _scored_records(folder: Path, metric: str | None) -> list[Record]:
    records = read_records(folder)
    if not records:
        raise UserError(f"There are no runs in {folder}. Give the --workdir of a sweep or a run.")
    results = [record.result for record in records if record.result]
    if not results:
        raise UserError(f"No run in {folder} has finished yet. Run its command again to resume.")
    if metric:
        kinds = int, float, type(None)
        names = (n for result in results for n, x in result.items() if type(x) in kinds)
        check_choice("metric", metric, dict.fromkeys(names))
        return records

    unscored = {r.folder for r in records if r.result and not r.result["labelled_items"]}
    if len(unscored) == len(results):
        raise UserError(
            f"No run in {folder} has a labelled target, so there are no scores. For the share of "
            "items called unknown, add --metric=rejected."
        )
    if unscored:
        logger.warning("Left out for lack of target labels: %s.", some(map(str, sorted(unscored))))
    return [record for record in records if record.folder not in unscored]


def _metric(record: Record) -> str:
    if record.result:
        known, unknown = (
            record.result[name] is not None for name in ("known_accuracy", "unknown_accuracy")
        )
    else:
        known, unknown = bool(record.run.split.common), bool(record.run.split.target_private)
    return "h_score" if known and unknown else "known_accuracy" if known else "unknown_accuracy"


def _table(
    benchmark_name: str | None,
    counts: tuple[int | None, ...],
    metric: str,
    records: Sequence[Record],
    printed: bool,
) -> Table:
    benchmark = BENCHMARKS.get(benchmark_name or "")
    usual = benchmark.tasks if benchmark else ()
    present = {record.task for record in records}
    tasks = [task for task in usual if task in present] + sorted(present - set(usual))
    groups = group_alike(records)
    shared, own = _split_settings(groups)
    rows = [_row(group.records, x, tasks, metric) for group, x in zip(groups, own, strict=True)]
    order = sorted(range(len(rows)), key=lambda n: (rows[n].method, _sortable(own[n])))
    rows = [rows[n] for n in order]

    notes = []
    if any(row.oracle for row in rows):
        notes.append("Oracle: training read the target's labels.")
    if any(record.answered for record in records):
        notes.append("With answers: a person labelled some target items, which are not scored.")
    if any(row.mean is None for row in rows):
        notes.append("A row has a mean only if the same seeds have a score in every task.")
    if unfinished := sum(record.result is None for record in records):
        notes.append(f"Unfinished runs: {unfinished}.")
    if len(releases := sorted({record.run.versions["unida_jax"] for record in records})) > 1:
        notes.append(f"The runs come from several releases: {', '.join(releases)}.")
    if present < set(usual):
        notes.append(f"These are {len(present)} of the benchmark's {len(usual)} tasks.")

    splits = benchmark.splits.items() if benchmark else ()
    split = next((name for name, named in splits if named.counts == counts), None)
    comparable = [
        record
        for record in records
        if record.run.config.split.seed is None and not record.run.config.label_noise
    ]
    if printed and benchmark and split and metric == "h_score" and comparable:
        rows = _add_printed(rows, benchmark, split, tasks, comparable, notes)

    subject = [benchmark.title] if benchmark else []
    if any(count is not None for count in counts):
        numbers = "/".join("rest" if count is None else str(count) for count in counts)
        subject.append(f"{split or ''} split {numbers}".strip())
    title = HEADLINES[metric][0] if metric in HEADLINES else metric
    subject_text = ", ".join(subject)
    names = _task_names(tasks, benchmark)
    return Table(title, subject_text, _listed(shared), tasks, names, rows, notes)


def _split_settings(groups: Sequence[Group]) -> tuple[Fields, list[Fields]]:
    """The notable settings that all rows share, and each row's others."""
    in_headings = {"method", "benchmark", "oracle", "answered", *_COUNTS}
    names = dict.fromkeys(n for group in groups for n in group.settings if n not in in_headings)
    rows = [group.uniform(names) for group in groups]
    varied = [name for name in names if len({repr(row.get(name)) for row in rows}) > 1]
    # Another backbone has other weights, and another add-on other code, as a matter of course.
    weights = {(row.get("backbone"), row.get("pretrained"), row.get("checksum")) for row in rows}
    hidden = {"checksum"} if len(weights) == len({entry[:2] for entry in weights}) else set()
    for name in (name for name in names if name.startswith("code.")):
        users = [row.get(name) for row, g in zip(rows, groups, strict=True) if _uses(g, name[5:])]
        hidden |= {name} if len(set(users)) == 1 else set()

    notable = [name for name in names if name not in hidden]
    shared = {name: rows[0][name] for name in notable if name not in varied and name in rows[0]}
    return shared, [{n: row[n] for n in notable if n in varied and n in row} for row in rows]


def _uses(group: Group, component: str) -> bool:
    return component in group.records[0].run.config.method.split("+")


def _sortable(settings: Fields) -> list[tuple[str, float, str]]:
    return [(n, x if isinstance(x, int | float) else 0, str(x)) for n, x in settings.items()]


def _listed(settings: Fields) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _row(
    records: Sequence[Record], settings: Fields, tasks: Sequence[DomainPair], metric: str
) -> TableRow:
    scores: dict[DomainPair, dict[int, float]] = {task: {} for task in tasks}
    for record in records:
        result: Mapping[str, Any] = record.result or {}
        if (score := result.get(metric)) is not None:
            if record.run.config.seed in scores[record.task]:
                logger.warning("Left out %s, which repeats another run.", record.folder)
            scores[record.task].setdefault(record.run.config.seed, score)

    seeds = scores[tasks[0]].keys()
    complete = all(by_seed.keys() == seeds for by_seed in scores.values())
    means = [statistics.fmean(x[seed] for x in scores.values()) for seed in seeds if complete]
    answered = "with answers" if records[0].answered else ""
    return TableRow(
        method=records[0].run.config.method,
        detail=", ".join(filter(None, [_listed(settings), answered])),
        cells=[Cell.of(by_seed.values()) if by_seed else None for by_seed in scores.values()],
        mean=Cell.of(means) if means else None,
        seeds=len({record.run.config.seed for record in records}),
        oracle=records[0].run.oracle,
    )


def _add_printed(
    rows: Sequence[TableRow],
    benchmark: Benchmark,
    split: str,
    tasks: Sequence[DomainPair],
    records: Sequence[Record],
    notes: list[str],
) -> list[TableRow]:
    """Puts each printed row after ours of the same method, or else at the end."""
    found = [row for row in printed_rows(benchmark.name, split) if row.scores.keys() & set(tasks)]
    if not found:
        return list(rows)
    notes.append("Printed rows are for a fine-tuned ResNet-50; their means are recomputed.")
    notes += dict.fromkeys(row.note for row in found if row.note)
    if any(r.run.settings.get(name) != x for r in records for name, x in _PAPERS_SETTINGS.items()):
        notes.append(
            "Runs here with another backbone, a frozen one or another image size are not "
            "like for like."
        )
    if not all(record.official for record in records):
        notes.append("The data of some runs is not the official copy.")

    added = []
    for row in found:
        cells = [Cell(row.scores[task]) if task in row.scores else None for task in tasks]
        mean = Cell(statistics.fmean(c.mean for c in cells if c)) if all(cells) else None
        added.append(TableRow(row.method, f"printed: {row.citation}", cells, mean))
    places = {row.method: place for place, row in enumerate(rows)}
    return sorted([*rows, *added], key=lambda row: places.get(row.method.lower(), len(rows)))


def _task_names(tasks: Sequence[DomainPair], benchmark: Benchmark | None) -> list[str]:
    """Initials as in the papers, or else as much of each path's end as tells them apart."""
    domains = {domain for task in tasks for domain in task}
    if benchmark and len(benchmark.tasks) > 1 and domains <= set(benchmark.domains):
        names = {domain: domain[0].upper() for domain in domains}
    else:
        parts = {domain: PurePath(domain).parts for domain in domains}
        for length in range(1, 1 + max(map(len, parts.values()))):
            names = {domain: "/".join(ends[-length:]) for domain, ends in parts.items()}
            if len(set(names.values())) == len(names):
                break
    return [f"{names[source]}→{names[target]}" for source, target in tasks]
