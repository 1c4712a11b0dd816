"""Where caches and data sets live, and folders whose names other libraries cannot take."""

import contextlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs

logger = logging.getLogger(__name__)

# Orbax reads the first four as a pattern. TensorStore takes a backslash for a separator, and only
# valid Unicode.
_TROUBLESOME = re.compile(r"[\[\]*?\\\ud800-\udfff]")


def cache_dir() -> Path:
    """The root of every cache: features, decoded images and compiled programs."""
    folder = os.environ.get("UNIDA_CACHE_DIR") or platformdirs.user_cache_dir("unida_jax")
    return Path(folder).expanduser()


def data_dir(chosen: str | None = None) -> Path:
    """The folder that holds one folder per benchmark: `chosen`, or else the user's default."""
    chosen = chosen or os.environ.get("UNIDA_DATA_DIR")
    former = platformdirs.user_cache_path("unida_jax") / "data"
    if chosen and Path(chosen).expanduser().resolve() != former.parent.resolve() / former.name:
        return Path(chosen).expanduser()
    return rescue_data()


def rescue_data() -> Path:
    """Moves the data sets that releases up to 0.2.1 kept in the cache, and returns their place.

    A link stays behind, since list files and stored runs may name the old place.
    """
    former = platformdirs.user_cache_path("unida_jax") / "data"
    folder = platformdirs.user_data_path("unida_jax") / "data"
    if not former.is_dir() or former.resolve() == folder.resolve():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_name("data.lock")):
            if former.is_dir() and former.resolve() != folder.resolve():
                _move_contents(former, folder)
    except OSError as error:
        logger.warning("Could not move the data sets in %s to %s: %s", former, folder, error)
        return former if former.is_dir() else folder
    return folder


def _move_contents(former: Path, folder: Path) -> None:
    """Nothing is deleted before its copy is whole, and nothing is replaced."""
    if former.is_symlink() and not folder.exists():  # The user keeps them on another disk.
        folder.symlink_to(former.resolve(), target_is_directory=True)
        return
    logger.warning("Moving the data sets in %s out of the cache, to %s.", former, folder)
    folder.mkdir(exist_ok=True)
    for entry in sorted(former.iterdir()):
        place = folder / entry.name
        while os.path.lexists(place):
            place = place.with_name(f"{place.name}.from_cache")
        if entry.is_symlink():
            place.symlink_to(entry.resolve())
            entry.unlink()
        elif entry.is_dir() and entry.stat().st_dev != folder.stat().st_dev:
            partial = folder / f".{entry.name}.moving"
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(entry, partial, symlinks=True).rename(place)
            shutil.rmtree(entry)
        else:
            shutil.move(entry, place)
    (former.unlink if former.is_symlink() else former.rmdir)()
    with contextlib.suppress(OSError):  # Windows lets few users make links.
        former.symlink_to(folder, target_is_directory=True)


@contextlib.contextmanager
def plain_name(folder: Path) -> Iterator[Path]:
    """An absolute path to `folder` without the characters that Orbax and TensorStore misread."""
    folder = folder.resolve()
    if not _TROUBLESOME.search(folder.as_posix()):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="unida") as scratch:
        link = Path(scratch, "run")
        link.symlink_to(folder, target_is_directory=True)
        yield link
