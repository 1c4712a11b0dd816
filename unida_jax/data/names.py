"""Comparing, ordering and quoting the names that people give to classes and folders."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Iterable

from unida_jax.errors import UserError

UNKNOWN = "unknown"

_SEPARATORS = re.compile(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])")


def label_text(label: object) -> str:
    """A label in memory as a class name; "" for a gap, however the caller's library marks one."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>", "NaT")):
        return ""
    is_whole = getattr(label, "is_integer", bool)()
    return str(int(label) if is_whole else label)  # type: ignore[call-overload]


def is_integer(name: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,30}", name) is not None


@functools.lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What the spellings of one name share: `back_pack`, `Back Pack` and `backpack` are equal.

    Differences that tend to carry meaning stay: `a` and `A`, `B` and `B-`, `1-2` and `12`.
    """
    name = unicodedata.normalize("NFKC", name).strip().removesuffix(".")
    if is_integer(name):
        return str(int(name))
    if len(name) == 1:
        return name

    def join(gap: re.Match[str]) -> str:
        return "_" if name[gap.start() - 1].isdigit() and name[gap.end()].isdigit() else ""

    return _SEPARATORS.sub(join, name).casefold()


def sort_names(names: Iterable[str]) -> list[str]:
    """The distinct names: integers by value, then the others alphabetically, ignoring case."""
    return sorted(
        set(names),
        key=lambda name: (
            (0, int(name), "", name) if is_integer(name) else (1, 0, name.casefold(), name)
        ),
    )


def match_names(names: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """Maps each of `names` that spells one of `classes` to that class."""
    spellings: dict[str, list[str]] = {}
    for name in classes:
        spellings.setdefault(name_key(name), []).append(name)
    matches = {}
    for name in sort_names(names):
        candidates = spellings.get(name_key(name), [])
        if name in candidates:
            matches[name] = name
        elif len(candidates) > 1:
            raise UserError(
                f"{name!r} could be any of {some(candidates)}. Spell it as one of them."
            )
        elif candidates:
            matches[name] = candidates[0]
    return matches


def near_miss(name: str, others: Iterable[str], cutoff: float = 0.85) -> str | None:
    """The one of `others` that `name` may misspell. Names that end in a number are meant so."""
    keys = {name_key(other): other for other in others}
    close = difflib.get_close_matches(name_key(name), keys, n=1, cutoff=cutoff)
    is_alike = close and close[0][:1] == name_key(name)[:1] and not name[-1].isdigit()
    return keys[close[0]] if is_alike else None


def some(names: Iterable[str], limit: int = 10) -> str:
    """The first few names, for a message."""
    names = list(names)
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
