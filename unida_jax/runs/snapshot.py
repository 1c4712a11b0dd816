"""A copy of a run that stands in for it during an update, and becomes previous/ afterwards.

While the copy exists, it is the run. Renaming it is the one step that completes an update, so a
process that is killed leaves either the state before or the state after.
"""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from unida_jax import files
from unida_jax.errors import UserError
from unida_jax.platform import hosts
from unida_jax.runs.folder import CHECKPOINTS, OWN_FILES, PREVIOUS, STAND_IN, RunFolder

_SCRAP = ".scrap"


@contextlib.contextmanager
def updating(folder: RunFolder) -> Iterator[None]:
    """Whatever the block does to the folder is undone if it fails. The caller holds the lock."""
    path = folder.path
    with hosts.together():
        if hosts.is_first():
            _check_previous(RunFolder(path / PREVIOUS))
            _empty_scrap(path)
            _copy_run(path, path / _SCRAP)
            (path / _SCRAP).rename(path / STAND_IN)
    try:
        yield
    except BaseException:
        if hosts.is_first():
            roll_back(folder)
        raise
    if hosts.is_first():
        if (path / PREVIOUS).exists():
            (path / PREVIOUS).rename(path / _SCRAP)
        (path / STAND_IN).rename(path / PREVIOUS)
        _empty_scrap(path)


def roll_back(folder: RunFolder) -> None:
    """Undoes an update that did not end."""
    path = folder.path
    if (path / STAND_IN).is_dir():
        shutil.rmtree(path / CHECKPOINTS, ignore_errors=True)
        for name in OWN_FILES:
            (path / name).unlink(missing_ok=True)
        _copy_run(path / STAND_IN, path)
        _empty_scrap(path)
        (path / STAND_IN).rename(path / _SCRAP)
    _empty_scrap(path)


def _copy_run(original: Path, copy: Path) -> None:
    """Checkpoints are never changed in place, so they can be shared. People edit the others."""
    shutil.copytree(original / CHECKPOINTS, copy / CHECKPOINTS, copy_function=files.link_or_copy)
    for name in OWN_FILES:
        if (original / name).is_file():
            shutil.copy2(original / name, copy / name)


def _empty_scrap(path: Path) -> None:
    shutil.rmtree(path / _SCRAP, ignore_errors=True)


def _check_previous(previous: RunFolder) -> None:
    if previous.path.is_file() or not all(map(previous.owns, previous.path.glob("[!.]*"))):
        raise UserError(
            f"{previous.path} holds files that are not a run's, and an update would replace that "
            "folder with the run's present state. Move or rename it first."
        )
