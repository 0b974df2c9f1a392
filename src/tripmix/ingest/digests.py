"""The digests by which the load log knows files. An unchanged file is hashed only once."""

import hashlib
import json
from contextlib import suppress
from typing import NamedTuple

from tripmix.files import read_json_cache, write_text
from tripmix.ingest.discovery import FeedFile, Part
from tripmix.ingest.source_errors import translate_errors
from tripmix.workspace import Workspace

_BLOCK_BYTES = 1 << 22


class FileDigest(NamedTuple):
    digest: str
    open_ends: dict[str, tuple[int, str]]
    """By part name, the size and digest of each part that does not end with a line break."""


class DigestCache:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._path = workspace.internal / "file-digests.json"
        self._entries = read_json_cache(self._path)
        self._is_modified = False

    def get_digest(self, file: FeedFile, name: str) -> tuple[FileDigest, str | None]:
        """Return the digest, and the signature for which it holds if a change would alter that."""
        signature = file.get_signature()
        if (entry := self._entries.get(name)) and entry[0] == signature:
            return FileDigest(*entry[1]), signature
        is_stable = file.is_signature_stable()
        digest = compute_digest(file)
        if not is_stable:
            return digest, None
        self._entries[name] = [signature, digest]
        self._is_modified = True
        return digest, signature

    def save(self) -> None:
        if self._is_modified:
            with suppress(OSError):
                self._workspace.create_directory(self._path.parent)
                write_text(self._path, json.dumps(self._entries))


def compute_digest(file: FeedFile) -> FileDigest:
    digests = []
    open_ends = {}
    for part in file.parts:
        digest, size, last_byte = _hash_part(part)
        digests.append(digest)
        if last_byte not in b"\r\n":
            open_ends[file.get_part_name(part)] = (size, digest)
    combined = hashlib.sha256("".join(digests).encode()).hexdigest() if digests[1:] else digests[0]
    return FileDigest(combined, open_ends)


def completes_open_line(file: FeedFile, open_ends: dict[str, tuple[int, str]]) -> bool:
    """Whether a part starts with an earlier content that ended within a line, and continues it."""
    for part in file.parts:
        if open_end := open_ends.get(file.get_part_name(part)) or open_ends.get(""):
            size, digest = open_end
            if _hash_part(part, size)[0] == digest:
                with part.location.fetch_path().open("rb") as content:
                    content.seek(size)
                    if content.read(1) not in b"\r\n":
                        return True
    return False


def _hash_part(part: Part, max_bytes: int = 1 << 62) -> tuple[str, int, bytes]:
    """Return the digest, the size and the last byte of the first `max_bytes` of a part.

    The digest covers the partition columns: the same bytes under another market are other rows.
    """
    digest = hashlib.sha256()
    size = 0
    last_byte = b""
    path = part.location.fetch_path()
    with translate_errors(path), path.open("rb") as content:
        while block := content.read(min(max_bytes - size, _BLOCK_BYTES)):
            digest.update(block)
            size += len(block)
            last_byte = block[-1:]
    digest.update(json.dumps(part.partition, sort_keys=True).encode())
    return digest.hexdigest(), size, last_byte
