"""Fetching a benchmark. A domain's folder appears whole, by one rename, or not at all."""

import contextlib
import logging
import os
import shutil
import tarfile
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import IO

import filelock
from tqdm import tqdm

from unida_jax.data.benchmarks.addresses import PUBLICATIONS, Part, RemoteFile
from unida_jax.data.benchmarks.catalogue import Benchmark, get_benchmark
from unida_jax.data.benchmarks.layouts import find_domain_folder
from unida_jax.data.names import name_key
from unida_jax.errors import UserError, check_choice

logger = logging.getLogger(__name__)


class _DownloadError(Exception):
    """Why a part could not be fetched, to be joined with what to do by hand."""


def download(
    name: str,
    data_dir: Path,
    *,
    domains: Collection[str] | None = None,
    mirror: str | None = None,
    need_checksum: bool = False,
) -> Path:
    """Fetches the domains that `data_dir` lacks, and returns the benchmark's folder.

    Args:
        name: The benchmark.
        data_dir: The folder that holds one folder per benchmark.
        domains: By default, those of the papers' tasks.
        mirror: The address of a folder with the same files, used in place of every published
            address. By default `UNIDA_MIRROR`. Without a mirror, `UNIDA_OFFLINE=1` refuses.
        need_checksum: Refuse what cannot be verified, as a download that nobody asked for must.
    """
    if name_key(name) not in PUBLICATIONS:
        check_choice("data set", name, PUBLICATIONS)
    benchmark, data_dir = get_benchmark(name), Path(data_dir).expanduser()
    wanted = [benchmark.find_domain(d) or d for d in domains or sum(benchmark.tasks, ())]
    for domain in wanted:
        check_choice("domain", domain, benchmark.domains)
    mirror = mirror or os.environ.get("UNIDA_MIRROR")

    for part in PUBLICATIONS[benchmark.name].parts:
        if not set(wanted) & set(_missing(benchmark, part, data_dir)):
            continue
        try:
            if need_checksum and not part.has_checksums:
                raise _DownloadError(
                    "it has no published checksum, so it is fetched only when you run "
                    f"`unida download {benchmark.name}`"
                )
            if not mirror and os.environ.get("UNIDA_OFFLINE", "0") not in ("", "0"):
                raise _DownloadError("UNIDA_OFFLINE is set")
            _install(benchmark, part, data_dir, mirror)
        except (_DownloadError, OSError) as error:
            files = "".join(f"\n  {f.name} from {f.url}" for f in (part.mirrors[0], *part.lists))
            raise UserError(
                f"{benchmark.title} ({', '.join(_missing(benchmark, part, data_dir))}) is not in "
                f"{data_dir} and was not downloaded: {error}.\nIf you have a copy, set data_dir "
                f"to the folder that holds {benchmark.name}/. Otherwise fetch{files}\nand unpack "
                f"into {data_dir / benchmark.name}. Home page: "
                f"{PUBLICATIONS[benchmark.name].home_page}"
            ) from error
    return data_dir / benchmark.name


def _missing(benchmark: Benchmark, part: Part, data_dir: Path) -> list[str]:
    return [d for d in part.domains if not find_domain_folder(benchmark, d, data_dir)]


def _install(benchmark: Benchmark, part: Part, data_dir: Path, mirror: str | None) -> None:
    data_dir.mkdir(parents=True, exist_ok=True)
    staging, destination = data_dir / f".{benchmark.name}.partial", data_dir / benchmark.name
    with filelock.FileLock(data_dir / f".{benchmark.name}.lock"):
        # Another process may have fetched it while this one waited.
        if not (missing := _missing(benchmark, part, data_dir)):
            return
        publication = PUBLICATIONS[benchmark.name]
        unverified = "" if part.has_checksums else " There is no checksum to verify it by."
        logger.warning(
            "Downloading %s (%s) from the files of %s. Terms: %s%s",
            *(benchmark.title, ", ".join(missing), publication.home_page),
            *(publication.terms, unverified),
        )
        shutil.rmtree(staging, ignore_errors=True)  # What a killed process left.
        fetched = data_dir / f".{benchmark.name}.downloads"
        try:
            lists = [_fetch([file], fetched, mirror) for file in part.lists]
            archive = _fetch(part.mirrors, fetched, mirror)
            try:
                _unpack(archive, staging / benchmark.name)
            except _DownloadError:  # After any other failure, such as a full disk, it is of use.
                archive.unlink()
                raise
            archive.unlink()
            folders = [find_domain_folder(benchmark, domain, staging) for domain in missing]
            if not all(folders):
                raise _DownloadError("the archive does not hold those domains")
            destination.mkdir(exist_ok=True)
            # Lists first, so that a domain is never seen without its list.
            for path in [*lists, *filter(None, folders)]:
                if not (destination / path.name).exists():
                    path.rename(destination / path.name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            with contextlib.suppress(OSError):  # What has arrived stays, for the next attempt.
                fetched.rmdir()


def _fetch(choices: Sequence[RemoteFile], folder: Path, mirror: str | None) -> Path:
    """Downloads the first of `choices` that arrives with the right checksum."""
    from unida_jax.data.benchmarks.transfer import TransferError, transfer

    failures = {}
    for file in choices:
        url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
        try:
            return transfer(url, folder / file.name, file.md5)
        except TransferError as error:
            failures[url] = str(error)
    raise _DownloadError("".join(f"\n  {url}: {reason}" for url, reason in failures.items()))


def _unpack(archive: Path, folder: Path) -> None:
    """Writes plain files only, and only inside `folder`: no links, devices or permissions."""
    try:
        for name, content in tqdm(_members(archive), f"Unpacking {archive.name}", disable=None):
            # Windows' rules catch both kinds of separator, and drive letters.
            path = PureWindowsPath(name)
            if path.anchor or ".." in path.parts:
                raise _DownloadError(f"{archive.name} holds the unsafe path {name!r}")
            target = folder.joinpath(*path.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with content, target.open("wb") as file:
                shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise _DownloadError(f"{archive.name} is damaged or is not an archive") from error


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield from ((i.filename, zipped.open(i)) for i in zipped.infolist() if not i.is_dir())
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, content
