"""The one hash function. Run folders and caches store its values, so they must never change."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*parts: bytes | memoryview | str) -> str:
    """The SHA-256 of the parts end to end, in hexadecimal. Callers keep as much as they need."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part.encode(errors="surrogatepass") if isinstance(part, str) else part)
    return state.hexdigest()


def json_digest(content: Any) -> str:
    """The `digest` of any JSON content, whatever the order of its keys."""
    return digest(json.dumps(content, sort_keys=True))


def file_digest(path: Path) -> str:
    """The `digest` of a file, which is not held in memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
