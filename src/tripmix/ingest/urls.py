"""Removes user information and query strings from URLs, and from messages about them."""

import re
from os import PathLike
from urllib.parse import unquote

_MASK = "***"
_URL_START = re.compile(r"[A-Za-z][\w+]+(?:://|::)")
# In a chained URL, only the last link has credentials.
_OUTER_LINKS = re.compile(r"(?:(?:zip|tar|libarchive)://.*?::|[^?@]*?::(?=[\w+]+://))*")
# `Path` reduces the two slashes after a scheme to one.
_SCHEME_END = re.compile(r"(?i)://|\b(?:https?|s?ftp|s3):/(?!/)")
_HOST = re.compile(r"(?:\[[\w:.%]+\]|[^@:/?#&=]*)(?::\d*)?(?=[/?#]|\Z)")
_AUTHORITY = re.compile(r"[^/?#]*")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL_START.match(source))


def redact_url(text: str | PathLike[str]) -> str:
    """Return a URL without its user information and query, and any other text unchanged.

    A password with an unescaped `/`, `?` or `#` can give a URL several valid parses. The result
    has only what is public in all of them.
    """
    prefix, address, host_indices = _split_url(str(text))
    public = address[host_indices[0] :].partition("?")[0]
    if host_indices[1:]:
        public = public[host_indices[-1] - host_indices[0] :] or _MASK
    return prefix + public


def strip_credentials(url: str) -> str:
    """As `redact_url`, for a URL that a store has accepted, so that its first parse is right."""
    prefix, address, host_indices = _split_url(url)
    return prefix + address[host_indices[0] :].partition("?")[0]


def is_ambiguous(url: str) -> bool:
    """Whether the password of `url` may contain an unescaped `/`, `?` or `#`."""
    _, address, host_indices = _split_url(url)
    return not _AUTHORITY.fullmatch(address[: host_indices[-1]])


def redact_message(message: str, url: str) -> str:
    """Return a library's `message` without credentials: those of `url`, and of any URL in it."""
    message = " ".join(redact_url(word).partition("?")[0] for word in message.split())
    delimiters = r"[\s:@/?#&=]+"
    secrets = {*re.split(delimiters, f"{url} {unquote(url)}")}
    secrets -= {"", *re.split(delimiters, redact_url(url))}
    for secret in sorted(secrets, key=len, reverse=True):
        message = re.sub(rf"(?i)(?<![\w.]){re.escape(secret)}(?!\w)", _MASK, message)
    return message


def _split_url(url: str) -> tuple[str, str, list[int]]:
    """Return the text up to the last link's `://`, the rest, and each index where a host may be."""
    outer_links = _OUTER_LINKS.match(url)
    if not (scheme := _SCHEME_END.search(url, outer_links.end() if outer_links else 0)):
        return url, "", [0]
    address = url[scheme.end() :]
    has_password = re.match(r"[^/?#\[]*:", address)
    user_information = address if has_password else re.split(r"[/?#]", address)[0]
    indices = [0, *(match.end() for match in re.finditer("@", user_information))]
    host_indices = [index for index in indices if _HOST.match(address, index)]
    return url[: scheme.end()], address, host_indices or [len(address) if indices[1:] else 0]
