"""Keeps Prefect's HTTP and websocket clients from sending loopback traffic to a proxy."""

import os
from urllib.parse import urlsplit
from urllib.request import getproxies_environment


def is_loopback(url: str) -> bool:
    """`url` may lack a scheme, as a Dask address does."""
    return urlsplit("//" + url.rpartition("://")[2]).hostname in ("127.0.0.1", "localhost", "::1")


def bypass_proxy(api_url: str) -> None:
    """Add the host and port of a loopback `api_url` to `no_proxy`, for child processes too."""
    proxies = getproxies_environment()
    excluded = proxies.pop("no", "")
    address = urlsplit(api_url).netloc.rpartition("@")[2]
    if address.startswith("["):  # httpx cannot parse an IPv6 address with a port
        address = "::1"
    if proxies and is_loopback(api_url) and excluded != "*" and address not in excluded.split(","):
        os.environ["no_proxy"] = f"{excluded},{address}".lstrip(",")
