"""Lists and downloads the files behind a URL, through fsspec."""

import hashlib
import io
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from tripmix.errors import TripmixError, UsageError
from tripmix.ingest import limits
from tripmix.ingest.readers.formats import has_data_suffix
from tripmix.ingest.source_errors import EmptyPrefixError, translate_errors
from tripmix.ingest.urls import redact_url, strip_credentials

HTTP_TIMEOUT_SECONDS = 60
"""It applies to connecting and to each read, not to a whole download."""
_VERSION_FIELDS = ("ETag", "etag", "md5Hash", "generation", "LastModified", "mtime", "CRC")
_OBJECT_STORES = ("s3", "gs", "abfs")
_HTTP_SCHEME = re.compile(r"(?:^|::)(https?)://")


@dataclass(frozen=True)
class RemoteFile:
    name: str
    """The URL of the file, without credentials."""
    path: PurePath
    url: str = field(repr=False)
    """The input with its credentials, which may be a directory above the file."""
    key: str = field(repr=False)
    store: Any = field(repr=False, compare=False)
    info: dict[str, Any] = field(repr=False, compare=False)
    version: str = field(compare=False)
    """The size and version from the listing. It is empty if the store reports no version."""
    scratch: Path | None = field(compare=False)

    def get_name(self, root: Path) -> str:
        return self.name.replace(f"{root}/./", "")  # see `make_absolute`

    def get_signature(self) -> str:
        return self.version

    def is_signature_stable(self) -> bool:
        """Whether the downloaded copy is the version that was listed."""
        self.fetch_path()
        with suppress(TripmixError), translate_errors(self.url):
            self.store.invalidate_cache(self.key)
            return bool(self.version) and self.version == _get_version(self.store.info(self.key))
        return False

    def fetch_path(self) -> Path:
        """Return the path of a copy in `scratch`. Only the first call downloads it."""
        assert self.scratch, "the file was listed without a scratch directory"
        stem = hashlib.sha256(os.fsencode(f"{self.url} {self.key}")).hexdigest()
        path = self.scratch / f"{stem}{self.path.suffix}"
        if not path.exists():
            partial_path = self.scratch / f"{stem}-partial"
            with translate_errors(self.url, self.name):
                size = self.info.get("size") or 0
                _require_download_size(size)
                if compressed_size := self.info.get("compress_size"):
                    limits.require_unpacked_size(size, compressed_size, limits.MAX_TEXT_BYTES)
                with _LimitedWriter(io.FileIO(partial_path, "w+")) as target:
                    _download_file(self.store, self.key, target)
                partial_path.rename(path)
        return path


class _LimitedWriter(io.BufferedRandom):
    """Enforces the size limit on a download whose size the store does not report."""

    def write(self, block: Any) -> int:
        _require_download_size(self.tell() + len(block))
        return super().write(block)


def list_remote_files(
    url: str, is_skipped: Callable[[PurePath], bool], scratch: Path | None
) -> Iterator[tuple[RemoteFile, PurePath | None]]:
    """Yield each file with its path below `url`, which is None if `url` is the file."""
    with translate_errors(url):
        store, prefix = _open_store(url, scratch)
        listing = _list_keys(store, prefix, is_skipped)
    if listing is None:
        raise EmptyPrefixError(f"{redact_url(url)} does not exist, or holds no objects.")
    public_prefix = strip_credentials(prefix).rstrip("/")
    for key, info in listing.items():
        public_key = strip_credentials(key)
        suffix = public_key.removeprefix(public_prefix)
        name = strip_credentials(url).rstrip("/") + suffix
        path = PurePosixPath(public_key)
        file = RemoteFile(name, path, url, key, store, info, _get_version(info), scratch)
        yield file, None if key == prefix else PurePosixPath(suffix.lstrip("/"))


def _open_store(url: str, scratch: Path | None) -> tuple[Any, str]:
    """Return a new file system, which has no cached listings, and the path of `url` in it."""
    from fsspec import config, url_to_fs

    options: dict[str, Any] = {}
    if scheme := _HTTP_SCHEME.search(url):
        try:
            from aiohttp import ClientTimeout
        except ImportError:
            raise UsageError(f"{redact_url(url)} cannot be read: install aiohttp.") from None
        timeout = ClientTimeout(sock_connect=HTTP_TIMEOUT_SECONDS, sock_read=HTTP_TIMEOUT_SECONDS)
        client_options = {"trust_env": True, "timeout": timeout}  # trust_env enables proxies
        client_options |= config.conf.get(scheme[1], {}).get("client_kwargs", {})
        options[scheme[1]] = {"client_kwargs": client_options}
    try:
        return url_to_fs(url, skip_instance_cache=True, **options)
    except ValueError as error:
        archive_url, _, http_url = url.partition("::")
        if not _HTTP_SCHEME.match(http_url) or not re.search("range request|seek", str(error)):
            raise
    # An archive needs random access. The copy has no name, so it disappears when it is closed.
    with tempfile.TemporaryFile(dir=scratch) as anonymous_file:
        archive = _LimitedWriter(io.FileIO(os.dup(anonymous_file.fileno()), "r+"))
    _download_file(*_open_store(http_url, scratch), archive)
    archive.seek(0)
    return url_to_fs(archive_url, fo=archive, skip_instance_cache=True)


def _list_keys(
    store: Any, prefix: str, is_skipped: Callable[[PurePath], bool]
) -> dict[str, dict[str, Any]] | None:
    """Return the details of each file by key, or None for an empty prefix of an object store."""
    is_object_store = store.async_impl and any(name in store.protocol for name in _OBJECT_STORES)
    try:
        if (info := store.info(prefix))["type"] == "file":
            return {prefix: info}
    except FileNotFoundError:
        if not is_object_store or has_data_suffix(PurePosixPath(prefix)):
            raise
        store.find(prefix)  # it fails if the bucket is missing
        return None
    if is_object_store:  # one request lists the keys at every depth
        listing = store.find(prefix, detail=True)
        return {key: info for key, info in listing.items() if not key.endswith("/")}
    listing = {}  # `find` would omit a directory that cannot be listed
    for _, directories, files in store.walk(prefix, detail=True, on_error="raise"):
        for name, info in list(directories.items()):
            if is_skipped(PurePosixPath(info["name"].removeprefix(prefix).lstrip("/"))):
                files[name] = directories.pop(name)
        listing |= {info["name"]: info for info in files.values()}
    return listing


def _download_file(store: Any, key: str, target: _LimitedWriter) -> None:
    if "http" in store.protocol:  # one request, which needs no support for ranges
        store.get_file(key, target)
        return
    store.invalidate_cache(key)
    # s3fs pins the version in `open`, whereas its `get_file` can mix the ranges of two versions.
    with store.open(key, "rb") as content:
        shutil.copyfileobj(content, target, 1 << 22)
        if target.tell() < (size := getattr(content, "size", None) or 0):
            raise EOFError(f"the download ended after {target.tell():,} of {size:,} bytes")


def _get_version(info: dict[str, Any]) -> str:
    versions = [str(info[name]) for name in _VERSION_FIELDS if info.get(name)]
    with suppress(KeyError, ValueError):  # HTTP counts whole seconds, so a recent time is no proof
        if time.time() - parsedate_to_datetime(info["Last-Modified"]).timestamp() > 2:
            versions.append(info["Last-Modified"])
    return f"{info.get('size')} {versions[0]}" if versions else ""


def _require_download_size(size: int) -> None:
    limits.require_at_most(size, limits.MAX_TEXT_BYTES, "it has {} bytes", "Split it.")
