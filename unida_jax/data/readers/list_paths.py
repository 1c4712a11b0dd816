"""List and CSV files: finding the images that they name, wherever the list was written."""

import collections
import functools
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from unida_jax.data.benchmarks.catalogue import BENCHMARKS
from unida_jax.data.names import is_integer, name_key, some
from unida_jax.data.readers.image_folders import sub_folders
from unida_jax.data.readers.inventory import Inventory, list_files
from unida_jax.data.readers.list_syntax import parse_list
from unida_jax.errors import UserError

logger = logging.getLogger(__name__)

_SEARCH_DEPTH = 4
_PROBES = 20
# The one level that re-packings add and drop freely.
_IMAGES = "images"
_REMEDY = (
    "Name the folder that its paths start from with source_root or target_root (`root` when "
    "evaluating or predicting)."
)


def read_list(file: Path, data_dir: Path, root: str | None) -> Inventory:
    """The images and labels of a list or CSV file, in its order."""
    paths, labels = zip(*parse_list(file), strict=True)
    finder = _Finder(file, data_dir, root)

    # A path is a prefix, which is often stale, and a tail `folder/file`, which is not.
    prefixes, tails, folders = [], [], []
    groups = collections.defaultdict(list)
    for path in paths:
        parts = path.replace("\\", "/").split("/")
        prefixes.append("".join(f"{part}/" for part in parts[:-2]))
        tails.append("/".join(parts[-2:]))
        folders.append(parts[-2] if len(parts) > 1 else "")
        groups[prefixes[-1]].append(tails[-1])

    bases = {prefix: finder.find_base(prefix, group) for prefix, group in groups.items()}
    if not any(bases.values()):
        searched = " or ".join(map(str, dict.fromkeys(finder.anchors)))
        raise UserError(
            f"The paths of {file}, such as {paths[0]}, lead nowhere from {searched}."
            f"{finder.suggest(groups[prefixes[0]])} {_REMEDY}"
        )
    starts = {prefix: f"{base}/" if base else prefix for prefix, base in bases.items()}
    files = [starts[prefix] + tail for prefix, tail in zip(prefixes, tails, strict=True)]
    numbered = any(labels) and all(map(is_integer, set(labels) - {""}))
    return list_files(str(file), files, paths, labels=labels, numbered=numbered, folders=folders)


class _Finder:
    """Finds the folder that a prefix stands for.

    Domains share file names, so that the files exist somewhere proves nothing. A folder is accepted
    only if the user named it, or the prefix leads to it, or it bears a name from the prefix.
    """

    def __init__(self, file: Path, data_dir: Path, root: str | None) -> None:
        self.file, self.has_root = file, bool(root)
        if root:
            candidates = [Path(root).expanduser(), data_dir / root]
            self.anchors = [folder.absolute() for folder in candidates if folder.is_dir()][:1]
            if not self.anchors:
                raise UserError(f"The root {root} of {file} is not a folder.")
        else:
            self.anchors = [file.absolute().parent, data_dir.absolute()]

    def find_base(self, prefix: str, tails: Sequence[str]) -> Path | None:
        """The folder under which `tails` lie, or None if there is none."""
        parts = [part for part in prefix.split("/") if part not in ("", ".")]
        is_absolute = prefix.startswith("/") or PureWindowsPath(prefix).is_absolute()
        nearby = [] if self.has_root else [self.anchors[0].parent, Path.cwd()]

        def searches() -> Iterable[Iterable[Path]]:
            if is_absolute or prefix.startswith("~/"):
                # A root is the user's word that the images have moved.
                yield [] if self.has_root else [Path(prefix).expanduser()]
            else:
                for anchors in (self.anchors, nearby):
                    yield [anchor.joinpath(*parts) for anchor in anchors]
                    yield [base for anchor in anchors for base in _repackings(anchor, parts)]
            yield self._named_after(parts)
            if self.has_root:
                for start in range(len(parts) + 1):
                    bases = _repackings(self.anchors[0], parts[start:])
                    yield [base for base in bases if not _is_other_domain(base, parts)]

        for candidates in searches():
            found = _holding(candidates, tails)
            if len(found) > 1:
                raise UserError(
                    f"The paths of {self.file}, such as {prefix}{tails[0]}, fit more than one "
                    f"folder: {some(map(str, found))}. {_REMEDY}"
                )
            if found:
                logger.debug("Reading %s of %s from %s.", prefix or "./", self.file, found[0])
                return found[0]
        return None

    def suggest(self, tails: Sequence[str]) -> str:
        found = _holding((folder for same in self._folders.values() for folder in same), tails)
        if not found:
            return ""
        folders = some(map(str, found))
        return f" Files of those names are in {folders}, but nothing says that they are the same."

    def _named_after(self, parts: Sequence[str]) -> list[Path]:
        return [
            base
            for position, part in enumerate(parts)
            if part.lower() != _IMAGES
            for folder in self._folders.get(_folder_key(part), ())
            for base in _repackings(folder, parts[position + 1 :])
        ]

    @functools.cached_property
    def _folders(self) -> dict[str, list[Path]]:
        """The anchors and the folders below them, by name."""
        folders = collections.defaultdict(list)
        level = [anchor.parent for anchor in self.anchors if anchor.name.lower() == _IMAGES]
        level += self.anchors
        for depth in range(_SEARCH_DEPTH + 1):
            for folder in level:
                folders[_folder_key(folder.name)].append(folder)
            if depth < _SEARCH_DEPTH:
                level = [child for folder in level for child in sub_folders(folder)]
        return folders


def _folder_key(name: str) -> str:
    return name_key(BENCHMARKS["officehome"].find_domain(name) or name)


def _repackings(folder: Path, parts: Sequence[str]) -> list[Path]:
    """`folder/parts`, with and without a last level `images`."""
    base = folder.joinpath(*(parts[:-1] if parts and parts[-1].lower() == _IMAGES else parts))
    return [folder.joinpath(*parts), base, base / _IMAGES]


def _is_other_domain(base: Path, parts: Sequence[str]) -> bool:
    """Whether the folder and the prefix end in different domains of one benchmark."""
    ends = [
        next((part for part in reversed(path) if part.lower() != _IMAGES), "")
        for path in (base.parts, parts)
    ]
    domains = ({benchmark.find_domain(end) for end in ends} for benchmark in BENCHMARKS.values())
    return any(len(pair - {None}) == 2 for pair in domains)


def _holding(candidates: Iterable[Path], tails: Sequence[str]) -> list[Path]:
    """The distinct folders that hold any of an even sample of `tails`."""
    probes = tails[:: max(1, len(tails) // _PROBES)]
    found: dict[Path, Path] = {}
    for base in dict.fromkeys(candidates):
        if any(os.path.isfile(f"{base}/{tail}") for tail in probes):  # noqa: PTH113 (never raises)
            found.setdefault(base.resolve(), base)
    return list(found.values())
