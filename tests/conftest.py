import os
import re
import shutil
import socket
import tempfile

import pytest
from hypothesis import settings

# Before Prefect is imported: the tests must not see a developer's server or settings.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "TRIPMIX_"))]:
    if name != "TRIPMIX_REAL_DATA":
        del os.environ[name]
_prefect_home = tempfile.TemporaryDirectory()
os.environ["PREFECT_HOME"] = _prefect_home.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Fixtures that start a Prefect server, a browser, an S3 server and PostgreSQL.
INTEGRATION_FIXTURES = {"server", "page", "bucket", "postgres"}
INTEGRATION_TIMEOUT_SECONDS = 600


@pytest.hookimpl(tryfirst=True)  # markers must be set before `-m` deselects tests
def pytest_collection_modifyitems(config, items):
    """Mark tests that depend on `INTEGRATION_FIXTURES`, and set the integration tier's timeout.

    A test's `timeout` marker and the `--timeout` option take precedence over that timeout.
    """
    has_timeout_option = config.getoption("timeout") is not None
    for item in items:
        if INTEGRATION_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.integration)
        has_timeout = has_timeout_option or item.get_closest_marker("timeout")
        if item.get_closest_marker("integration") and not has_timeout:
            item.add_marker(pytest.mark.timeout(INTEGRATION_TIMEOUT_SECONDS))


@pytest.fixture(scope="session")
def empty_warehouse(tmp_path_factory):
    from helpers import Desk

    desk = Desk(tmp_path_factory.mktemp("empty"))
    with desk.open():
        return desk.workspace.warehouse


@pytest.fixture
def desk(tmp_path, empty_warehouse):
    from helpers import Desk

    return Desk(tmp_path / "it's a [work] space", empty_warehouse)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One Prefect server for the whole session, which stands for a user's own."""
    from tripmix.orchestration.prefect_internals import flush_logs_and_events
    from tripmix.orchestration.server import workspace_server
    from tripmix.workspace import Workspace

    workspace = Workspace(tmp_path_factory.mktemp("server"))
    with workspace_server(workspace, authenticate=False) as running:
        yield f"{running.url}/api"
        flush_logs_and_events()


@pytest.fixture(scope="session")
def run_weekly(server):
    from prefect.settings import temporary_settings

    import tripmix
    from tripmix.flows import weekly

    def run(workspace, as_of=None, inputs=None):
        with temporary_settings({"api.url": server}):
            return tripmix.open_release(workspace, weekly(workspace, inputs, as_of).name)

    return run


@pytest.fixture
def on_server(server):
    from prefect.settings import temporary_settings

    with temporary_settings({"api.url": server}):
        yield server


@pytest.fixture(scope="session")
def proxy_environment():
    """Proxy variables that name a port which refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        yield {
            "http_proxy": f"http://{address}",
            "https_proxy": f"http://{address}",
            "all_proxy": f"socks5://{address}",
            "no_proxy": "intranet.invalid",
        }


@pytest.fixture
def copy(published, tmp_path):
    from helpers import Desk

    return Desk(shutil.copytree(published, tmp_path / "copy", symlinks=True))


@pytest.fixture(scope="session")
def published(tmp_path_factory, run_weekly):
    """A workspace with a release of the small sample. Tests must leave it as it is."""
    from helpers import QUICK, Desk, small_sample, write_feeds

    desk = Desk(tmp_path_factory.mktemp("published"))
    desk.configure(QUICK)
    write_feeds(desk.workspace.inbox, small_sample())
    run_weekly(desk.workspace.root)
    return desk.workspace.root


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """Generated trips of 1,500 tourists, as of 2025-06-02 and as of 2025-09-01."""
    from helpers import Desk, sample_trips
    from tripmix.sample import make_sample

    feeds = make_sample(scale=0.3, packages=200, searches=1)
    return sample_trips(
        Desk(tmp_path_factory.mktemp("sample")), "2025-06-02", "2025-09-01", feeds=feeds
    )


@pytest.fixture
def page():
    """A page in headless Chromium that can reach nothing but loopback."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page
