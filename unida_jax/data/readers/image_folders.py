"""Folders of images: with a sub-folder for each class, flat, or nested in any other way."""

import collections
import dataclasses
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from PIL import Image

from unida_jax.data.names import match_names, name_key, some
from unida_jax.data.readers.decoding import IMAGE_SUFFIXES
from unida_jax.data.readers.inventory import Inventory, list_files
from unida_jax.errors import UserError

_CLUTTER = {
    *("__macosx", "__pycache__", "thumbs.db", "desktop.ini"),
    *("@eadir", "$recycle.bin", "system volume information", "lost+found"),
}
_PARTS = {
    *("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"),
    *("trainset", "testset", "trainval", "pred", "labeled", "labelled", "unlabeled", "unlabelled"),
}


def read_folder(folder: Path, classes: Collection[str] = (), name: str | None = None) -> Inventory:
    """Every image under `folder`, labelled by the top-level sub-folder that holds it.

    A lone folder around the class folders, such as `images/`, is looked through, unless it is
    named after one of `classes`.
    """
    return _read(folder, classes, name or str(folder), None)[0]


def _read(
    folder: Path, classes: Collection[str], name: str, without: Path | None
) -> tuple[Inventory, Path]:
    """With the folder that holds the class folders."""
    found, ignored = [], collections.Counter[str]()
    for parts, entry in _walk(folder, (), frozenset([without] if without else [])):
        if _is_image(entry):
            found.append((parts, entry.path))
        else:
            ignored[Path(entry.name).suffix.lower() or entry.name] += 1
    if not found:
        others = f" It holds only other files ({some(ignored)})." if ignored else ""
        raise UserError(
            f"No images in {folder}.{others} Name a folder with JPEG, PNG, WebP, TIFF or similar "
            "files, or name a list, CSV or .npz file itself."
        )

    places = {parts for parts, _ in found}
    depth = 0
    while (
        all(len(parts) > depth + 1 for parts in places)
        and len(wrappers := {parts[depth] for parts in places}) == 1
        and not match_names(wrappers, classes)
    ):
        depth += 1
    labels = [parts[depth] if len(parts) > depth else "" for parts, _ in found]
    notes = [f"Ignored files in {folder} that are not images: {some(ignored)}."] if ignored else []
    top = folder.joinpath(*found[0][0][:depth])
    beside = {child.name for child in sub_folders(top) if child.resolve() != without}
    if empty := sorted(beside - set(labels)):
        notes.append(f"Ignored folders in {folder} that hold no images: {some(empty)}.")
    files = [path for _, path in found]
    return list_files(name, files, labels=labels, notes=tuple(notes)), top


def read_source(folder: Path, classes: Collection[str], target: Path | None) -> Inventory:
    """`read_folder` without a target that lies inside it. Parts of a data set are not classes."""
    inside = target and target.is_dir() and folder.resolve() in target.resolve().parents
    inventory, top = _read(
        folder, classes, str(folder), target.resolve() if target and inside else None
    )
    if inside:
        notes = (
            *inventory.notes,
            f"The target {target} lies inside the source, and is left out of it.",
        )
        inventory = dataclasses.replace(inventory, notes=notes)
    labels = sorted(set(inventory.labels) - {""})
    parts = [x for x in labels if _PARTS & set(re.split(r"[\W_]+|(?<=\D)(?=\d)", x.lower()))]
    inner = {label: {x.name for x in sub_folders(top / label)} for label in labels}
    is_whole = len(parts) == len(labels) > 1 and all(name_key(x) in _PARTS for x in parts)
    if is_whole or (any(inner[part] for part in parts) and 2 * len(parts) >= len(labels)):
        best = min(parts, key=lambda part: "train" not in part.lower())
        raise UserError(
            f"The sub-folders of {top} ({some(labels)}) are parts of a data set, not classes. Name "
            f"the labelled one as the source, such as {top / best}."
        )
    if inner and len(shared := set.intersection(*inner.values())) > 1:
        note = (
            f"The classes are {some(labels, 5)}, though each has the sub-folders "
            f"{some(sorted(shared), 5)}. If those are the classes, name the outer folders as "
            "several sources."
        )
        inventory = dataclasses.replace(inventory, notes=(*inventory.notes, note))
    return inventory


def sub_folders(folder: Path) -> list[Path]:
    """The visible sub-folders in name order; none if `folder` cannot be listed."""
    try:
        return [Path(entry.path) for entry in _entries(folder) if entry.is_dir()]
    except OSError:
        return []


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [e for e in entries if e.name[0] != "." and e.name.lower() not in _CLUTTER]
    return sorted(visible, key=lambda entry: entry.name)


def _walk(
    folder: Path, parts: tuple[str, ...], ancestors: frozenset[Path]
) -> Iterator[tuple[tuple[str, ...], os.DirEntry[str]]]:
    """Each file with the folders that lead to it. Follows links, but not round a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    try:
        entries = _entries(folder)
    except OSError as error:
        raise UserError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from error
    for entry in entries:
        if entry.is_dir():
            yield from _walk(Path(entry.path), (*parts, entry.name), ancestors | {real})
        else:
            yield parts, entry


def _is_image(entry: os.DirEntry[str]) -> bool:
    if entry.name.lower().endswith(IMAGE_SUFFIXES):
        return True
    if Path(entry.name).suffix[1:].isalpha() or not entry.is_file():
        return False
    # Downloads and camera dumps often have no extension.
    try:
        Image.open(entry.path).close()
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
    return True
