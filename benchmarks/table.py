"""The results as a Markdown table."""

import importlib.metadata
import os
import platform

from benchmarks.job import RUNTIMES, Result

COLUMNS = {
    "Work": 24,
    "Side": 11,
    "Median s": 8,
    "Range s": 13,
    "Images/s": 8,
    "Ours is": 7,
    "Stalls": 6,
    "Host GB": 7,
    "Device GB": 9,
    "Device": 6,
}


def header() -> str:
    """The machine, the libraries' versions and the columns' titles."""
    installed = {x.name: x.version for x in importlib.metadata.distributions()}
    versions = ", ".join(
        f"{x} {installed[x]}" for x in ("jax", "torch", *RUNTIMES) if x in installed
    )
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    rules = ["-" * width for width in COLUMNS.values()]
    return f"{machine}, {versions}\n\n{_line(list(COLUMNS))}\n{_line(rules)}"


def lines(title: str, results: dict[str, Result | None]) -> str:
    """A line for each side. "Ours is" says how many times as fast as that side."""
    return "\n".join(
        _line([title, side, *(_cells(result, results.get("ours")) if result else ["failed"])])
        for side, result in results.items()
    )


def _cells(result: Result, ours: Result | None) -> list[str]:
    return [
        f"{result.median:.2f}",
        f"{min(result.seconds):.2f}-{max(result.seconds):.2f}" if result.seconds[1:] else "",
        f"{result.images / result.median:.1f}" if result.images else "",
        f"{result.median / ours.median:.2f}×" if ours and ours is not result else "",
        "" if result.stalls is None else f"{result.stalls:.0%}",
        *(f"{x / 1e9:.1f}" if x else "" for x in (result.host_bytes, result.device_bytes)),
        result.device,
    ]


def _line(cells: list[str]) -> str:
    padded = (cell.ljust(width) for cell, width in zip(cells, COLUMNS.values(), strict=False))
    return f"| {' | '.join(padded)} |"
