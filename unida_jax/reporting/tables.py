"""From the runs below a folder to tables of mean and deviation by task."""

import collections
import logging
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from unida_jax.config import default_fields
from unida_jax.data.benchmarks import BENCHMARKS, Benchmark
from unida_jax.data.names import some
from unida_jax.errors import UserError, check_choice
from unida_jax.reporting.printed import printed_rows
from unida_jax.reporting.records import Record, Task, group_alike, read_records
from unida_jax.reporting.score_names import HEADLINES
from unida_jax.reporting.table_formats import FORMATS, Cell, Row, Table

logger = logging.getLogger(__name__)

_COUNTS = ("split.common", "split.source_private", "split.target_private")
_PAPERS_SETTINGS = {"backbone": "resnet50", "frozen": False, "image_size": 224}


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
    for record in _scored_records(Path(folder).expanduser(), metric):
        split = tuple(record.settings.get(name) for name in _COUNTS)
        blocks[record.settings.get("benchmark"), split, metric or _metric(record)].append(record)
    tables = [_table(*key, blocks[key], printed) for key in sorted(blocks, key=str)]
    return FORMATS[format](tables)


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
        known, unknown = (record.result[f"{x}_accuracy"] is not None for x in ("known", "unknown"))
    else:
        known, unknown = (bool(record.roles[role]) for role in ("common", "target_private"))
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
    shared, own = _split_settings([group[0].settings for group in groups])
    rows = [_row(group, x, tasks, metric) for group, x in zip(groups, own, strict=True)]
    order = sorted(range(len(rows)), key=lambda n: (rows[n].method, _sortable(own[n])))
    rows = [rows[n] for n in order]

    notes = []
    if any(row.oracle for row in rows):
        notes.append("Oracle: training read the target's labels.")
    if any(row.mean is None for row in rows):
        notes.append("A row has a mean only if the same seeds have a score in every task.")
    if unfinished := sum(record.result is None for record in records):
        notes.append(f"Unfinished runs: {unfinished}.")
    if present < set(usual):
        notes.append(f"These are {len(present)} of the benchmark's {len(usual)} tasks.")

    splits = benchmark.splits.items() if benchmark else ()
    split = next((name for name, named in splits if named.counts == counts), None)
    comparable = [
        record
        for record in records
        if "split.seed" not in record.settings and not record.settings.get("label_noise")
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


def _split_settings(
    settings: Sequence[Mapping[str, Any]],
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The notable settings that all rows share, and each row's others."""
    in_headings = {"method", "benchmark", *_COUNTS}
    names = dict.fromkeys(name for row in settings for name in row if name not in in_headings)
    varied = [name for name in names if len({repr(row.get(name)) for row in settings}) > 1]
    # Another backbone has other weights as a matter of course.
    weights = {
        (row.get("backbone"), row.get("pretrained"), row.get("checksum")) for row in settings
    }
    explained = {"checksum"} if len(weights) == len({entry[:2] for entry in weights}) else set()

    plain = default_fields() | {"image_size": 224, "backbone": None, "frozen": None}
    shared = {
        name: settings[0][name]
        for name in names
        if name not in (*varied, "version", "checksum") and settings[0][name] != plain.get(name)
    }
    shown = [name for name in varied if name not in explained]
    return shared, [{name: row[name] for name in shown if name in row} for row in settings]


def _sortable(settings: Mapping[str, Any]) -> list[tuple[str, float, str]]:
    return [(n, x if isinstance(x, int | float) else 0, str(x)) for n, x in settings.items()]


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _row(
    records: Sequence[Record], settings: Mapping[str, Any], tasks: Sequence[Task], metric: str
) -> Row:
    scores: dict[Task, dict[int, float]] = {task: {} for task in tasks}
    for record in records:
        if record.result and (score := record.result.get(metric)) is not None:
            if record.seed in scores[record.task]:
                logger.warning("Left out %s, which repeats another run.", record.folder)
            scores[record.task].setdefault(record.seed, score)

    seeds = scores[tasks[0]].keys()
    complete = all(by_seed.keys() == seeds for by_seed in scores.values())
    means = [statistics.fmean(x[seed] for x in scores.values()) for seed in seeds if complete]
    return Row(
        method=records[0].settings["method"],
        detail=_listed(settings),
        cells=[Cell.of(by_seed.values()) if by_seed else None for by_seed in scores.values()],
        mean=Cell.of(means) if means else None,
        seeds=len({record.seed for record in records}),
        oracle=records[0].oracle,
    )


def _add_printed(
    rows: Sequence[Row],
    benchmark: Benchmark,
    split: str,
    tasks: Sequence[Task],
    records: Sequence[Record],
    notes: list[str],
) -> list[Row]:
    """Puts each printed row after ours of the same method, or else at the end."""
    found = [row for row in printed_rows(benchmark.name, split) if row.scores.keys() & set(tasks)]
    if not found:
        return list(rows)
    notes.append("Printed rows are for a fine-tuned ResNet-50; their means are recomputed.")
    notes += dict.fromkeys(row.note for row in found if row.note)
    if any(r.settings.get(name) != x for r in records for name, x in _PAPERS_SETTINGS.items()):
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
        added.append(Row(row.method, f"printed: {row.citation}", cells, mean))
    places = {row.method: place for place, row in enumerate(rows)}
    return sorted([*rows, *added], key=lambda row: places.get(row.method.lower(), len(rows)))


def _task_names(tasks: Sequence[Task], benchmark: Benchmark | None) -> list[str]:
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
