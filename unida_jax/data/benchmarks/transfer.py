"""One large file over HTTP. A transfer that is cut carries on where it was, also in a later run."""

import hashlib
from pathlib import Path

import requests
import tenacity
from tqdm import tqdm

ATTEMPTS, WAIT = 6, 1.0
"""So many attempts in a row may bring nothing. The seconds between them double from `WAIT`."""
_PASSING = (408, 429, 500, 502, 503, 504)


class TransferError(Exception):
    """Why a file did not arrive."""


def transfer(url: str, path: Path, md5: str | None) -> Path:
    """Downloads to `path`, unless the file is there."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, sizes = path.with_name(f"{path.name}.part"), [-1]

    def is_stuck(_: object) -> bool:
        sizes.append(max(sizes[-1], partial.stat().st_size if partial.exists() else 0))
        return sizes.count(sizes[-1]) >= ATTEMPTS

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(requests.RequestException),
        stop=is_stuck,
        wait=lambda _: WAIT * 2 ** sizes[:-1].count(sizes[-1]),
        reraise=True,
    )
    try:
        retrying(_continue, url, partial)
    except requests.RequestException as error:
        kept = "; the same command carries on from what has arrived" if sizes[-1] else ""
        raise TransferError(f"{error}{kept}") from error
    with partial.open("rb") as file:
        is_sound = md5 in (None, md5 and hashlib.file_digest(file, "md5").hexdigest())
    if not is_sound:
        partial.unlink()
        raise TransferError("the file does not match its checksum")
    return partial.replace(path)


def _continue(url: str, partial: Path) -> None:
    start = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        status, pieces = response.status_code, response.iter_content(2**16)
        if status == 416 and start:  # There is nothing after what has arrived.
            return
        first = next(pieces, b"")
        is_page = status != 206 and first.lstrip().lower().startswith((b"<!doctype html", b"<html"))
        if is_page and b"quota" in first.lower():
            raise TransferError("the host says that its download quota is used up; try tomorrow")
        if status in _PASSING:
            response.raise_for_status()
        if not response.ok or is_page:
            sent = f"{status} {response.reason}" if not response.ok else "a web page, not the file"
            raise TransferError(f"the host answered with {sent}")
        start = start if status == 206 else 0
        total = start + int(response.headers.get("Content-Length", 0))
        sizes = {"initial": start, "total": total or None, "unit": "B", "unit_scale": True}
        with (
            partial.open("ab" if start else "wb") as file,
            tqdm(desc=partial.stem, disable=None, **sizes) as bar,
        ):
            bar.update(file.write(first))
            for piece in pieces:
                bar.update(file.write(piece))
