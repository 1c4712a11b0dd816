"""From labels as written to class names that mean the same in both domains."""

import collections
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from unida_jax.data.benchmarks.catalogue import Benchmark
from unida_jax.data.benchmarks.layouts import name_test_labels
from unida_jax.data.names import is_integer, match_names, name_key, near_miss, some, sort_names
from unida_jax.data.readers.inventory import Inventory
from unida_jax.errors import UserError


def source_names(source: Inventory, benchmark: Benchmark | None, notes: list[str]) -> list[str]:
    """Each source item's class name, or "" where it has none."""
    names = source.labels
    if folders := _folders_as_classes(source):
        one_folder_a_label = len(set(folders)) == len(set(source.labels))
        if one_folder_a_label or (benchmark and match_names(folders, benchmark.classes)):
            names = folders
    if benchmark:
        names = name_test_labels(benchmark, source.folders, names)
        names = _respell(names, benchmark.classes, source.name, notes)

    composed = {name: unicodedata.normalize("NFC", name) for name in set(names)}
    spellings = collections.defaultdict(list)
    for name in sort_names(composed.values()):
        spellings[name_key(name)].append(name)
    if alike := [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]:
        raise UserError(
            f"{source.name} has classes that differ only in case or separators: {some(alike)}. "
            "Spell them alike if they are one class, or rename one if they are two."
        )
    return [composed[name] for name in names]


def target_names(
    target: Inventory,
    classes: Collection[str],
    benchmark: Benchmark | None,
    notes: list[str],
    source: tuple[Inventory, Sequence[str]] | None = None,
) -> list[str] | None:
    """Spelled as in `classes`; None if no label is one. `source` says what integers stand for."""
    names = target.labels
    folders = _folders_as_classes(target)
    if folders and _name_classes(folders, target, classes, source):
        names = folders
    elif target.numbered:
        if target.folders is not None and len(set(names) - {""}) == 1:
            notes.append(f"Every label in {target.name} is the same placeholder, so no scores.")
            return None
        if source and source[0].numbered:
            _check_same_numbering(source[0], target)
            numbering = dict(zip(source[0].labels, source[1], strict=True))
            # The mark keeps an integer that the source lacks from matching a folder of that name.
            private = "#{}" if numbering != {key: key for key in numbering} else "{}"
            names = [label and numbering.get(label, private.format(label)) for label in names]
        elif benchmark:
            names = name_test_labels(benchmark, target.folders, names)

    if not match_names(names, classes):
        if any(names):
            found = some(sort_names(filter(None, names)), 5)
            notes.append(
                f"No label or sub-folder of {target.name} ({found}) names a source class "
                f"({some(classes, 5)}), so there are predictions but no scores."
            )
        return None
    names = _respell(names, classes, target.name, notes)
    _note_near_misses(set(names), classes, benchmark, notes)
    return names


def _folders_as_classes(inventory: Inventory) -> list[str] | None:
    """A numbered list's folder names, if each folder keeps to one integer."""
    if not inventory.numbered or inventory.folders is None:
        return None
    pairs = {pair for pair in zip(inventory.folders, inventory.labels, strict=True) if pair[1]}
    folders = {folder for folder, _ in pairs}
    if len(pairs) != len(folders) or "" in folders:
        return None
    return [label and f for f, label in zip(inventory.folders, inventory.labels, strict=True)]


def _name_classes(
    folders: Sequence[str],
    target: Inventory,
    classes: Collection[str],
    source: tuple[Inventory, Sequence[str]] | None,
) -> bool:
    """Whether a target's folders are source classes, and not, say, numbered patients."""
    matches = match_names(folders, classes)
    if not all(map(is_integer, matches)):
        return True
    source_kept_integers = source and source[0].numbered and [*source[0].labels] == [*source[1]]
    return (
        bool(matches) and len(set(folders)) == len(set(target.labels)) and not source_kept_integers
    )


def _usual_labels(inventory: Inventory) -> Mapping[str, str]:
    """The integer that most of each folder carries, if the folders look like classes."""
    if inventory.folders is None:
        return {}
    pairs = collections.Counter(
        zip(map(name_key, inventory.folders), inventory.labels, strict=True)
    )
    usual = {folder: label for (folder, label), _ in reversed(pairs.most_common())}
    agreeing = sum(pairs[pair] for pair in usual.items())
    # Two or three folders by date or site can lean towards one class each by chance.
    needed = 0.5 if len(set(usual.values())) > 3 else 0.9
    return usual if len(set(usual.values())) > 1 and agreeing > needed * pairs.total() else {}


def _check_same_numbering(source: Inventory, target: Inventory) -> None:
    ours, theirs = _usual_labels(source), _usual_labels(target)
    for folder in sort_names(ours.keys() & theirs.keys()):
        if ours[folder] != theirs[folder]:
            raise UserError(
                f"The two lists number their classes differently: images in folders named "
                f"{folder!r} have the label {ours[folder]} in {source.name} but {theirs[folder]} "
                f"in {target.name}. Use class names as the labels, or one numbering for both."
            )


def _respell(
    names: Sequence[str], classes: Collection[str], where: str, notes: list[str]
) -> list[str]:
    matches = match_names(names, classes)
    if changed := [f"{name} as {match}" for name, match in matches.items() if name != match]:
        notes.append(f"In {where}, read {some(changed)}.")
    return [matches.get(name, name) for name in names]


def _note_near_misses(
    names: set[str], classes: Collection[str], benchmark: Benchmark | None, notes: list[str]
) -> None:
    absent = [name for name in classes if name not in names]
    settled = {*classes, *(benchmark.classes if benchmark else ()), ""}
    pairs = [
        f"{name} (like {close})"
        for name in sort_names(names - settled)[:1000]
        if (close := near_miss(name, absent))
    ]
    if pairs:
        notes.append(
            f"These target classes count as unknown, though they resemble source classes: "
            f"{some(pairs)}. Rename them if they are the same."
        )
