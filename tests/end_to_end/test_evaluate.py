"""`tripmix evaluate` on names in several scripts, some of them markup, and its report."""

import base64
import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter
from prefect.settings import temporary_settings

from helpers import QUICK, Desk, command, small_sample, write_feeds
from tripmix.evaluation.figures import pick
from tripmix.flows import evaluate

pytestmark = pytest.mark.xdist_group("evaluate")
AREAS = [
    "東尋坊",
    "黄山",
    "Český ráj",
    "<img src=x onerror=alert(1)>",
    "$a^b$ & _c_",
    "_d\x07",
    "**e**",
]
METHODS = {
    "UCF",
    "SVD",
    "LUCF",
    "LSVD",
    "LItemRank",
    "TTER",
    "TASTcontent",
    "Cocktail",
    "Popularity",
}
MEASURES = {"CCS", "CCS_norm", "PCCS", "Cosine", "Pearson", "Jaccard", "Kulsinski", "Popularity"}


@pytest.fixture(scope="module")
def result(tmp_path_factory, server):
    desk, feeds = Desk(tmp_path_factory.mktemp("evaluate")), small_sample()
    sights = feeds["landscapes"]
    areas = pd.Series(AREAS).take(pd.factorize(sights["area"])[0] % len(AREAS)).to_numpy()
    feeds["landscapes"] = sights.assign(area=areas, name="Plzeň [x](y) | " + sights["name"])
    feeds["searches"] = feeds["searches"].replace({"market": {"DE": "<b>福井県</b>"}})
    desk.configure(QUICK)
    write_feeds(desk.workspace.inbox, feeds)
    done = command(
        "evaluate", "--json", "--workspace", desk.workspace.root, env={"PREFECT_API_URL": server}
    )
    assert done.returncode == 0, done.stderr
    assert not desk.workspace.releases.exists()
    return json.loads(done.stdout)


def test_json_and_parquet_hold_every_figure_under_the_papers_names(result):
    figures = pd.DataFrame(result["metrics"])
    stored = pd.read_parquet(result["report"].replace("report.html", "metrics.parquet"))
    pd.testing.assert_frame_equal(figures, stored, check_dtype=False)
    for metric in (
        "DOA",
        "Top-K",
        "graded_NDCG",
        "hit_rate@10",
        "NDCG@10",
        "coverage",
        "popularity_bias",
    ):
        for split in ("time", "paper"):
            rows = pick(figures, metric=metric, split=split, subset="all")
            assert set(rows["method"]) > METHODS
            assert rows["value"].between(rows["low"] - 1e-9, rows["high"] + 1e-9).all()
    methods = figures.groupby("metric")["method"].agg(set)
    assert methods["perplexity"] == {"TAST", "TAT", "TST", "TT"}
    assert methods["average_rank"] == methods["weekly_sd"] == MEASURES | {"Borrowed"}


def test_the_page_opens_with_the_verdict_and_names_stay_text(result, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"file://{result['report']}")
    assert page.locator("h2").first.inner_text() == "Verdict"
    assert page.locator("p").first.inner_text() == result["verdict"].split("\n")[0]
    words = page.locator("body").inner_text()
    assert all(name in words for name in ("Plzeň [x](y) | ", "<b>福井県</b>"))
    assert not re.search(r"tourist-\d|visitor-\d|\bnan\b|L\d{4}", words)
    assert page.locator("b, a, script, img[src='x']").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.body.scrollWidth <= innerWidth")
    assert [url for url in requests if not url.startswith("data:")] == [page.url]

    sources = page.evaluate("[...document.images].map(image => image.src.split(',')[1])")
    drawn = "".join(
        "".join(ElementTree.fromstring(base64.b64decode(s)).itertext()) for s in sources
    )
    assert len(sources) >= 12
    assert all(name in drawn for name in AREAS[:5])


def test_the_artifacts_are_the_pages_sections(result, server):
    with temporary_settings({"api.url": server}), get_client(sync_client=True) as client:
        found = client.read_artifacts(artifact_filter=ArtifactFilter(key={"like_": "experiments-"}))
    topics = next(
        own.data for own in found if own.key == "experiments-topics" and "Plze" in own.data
    )
    assert r"\[x\](y) \|" in topics
    assert len({own.key for own in found}) == 5


@pytest.mark.parametrize(
    "feeds",
    [
        {"searches": "user_id,destination,searched_at\nu,A,2025-08-20\n"},
        {
            "bookings": "tourist_id,package_id,travel_date\nann,A,2025-08-20\n",
            "itineraries": "package_id,landscape_id\nA,x\n",
        },
        {
            "bookings": "tourist_id,package_id,travel_date,price\n"
            "ann,A,2025-01-20,0\nann,B,2025-08-20,0\n",
            "itineraries": "package_id,landscape_id\nA,x\nB,y\n",
            "searches": "user_id,destination,searched_at\n"
            "u,A,2025-08-10\nv,A,2025-08-20\nv,B,2025-08-20\n",
        },
    ],
)
def test_too_few_cases_are_said_so(desk, server, feeds):
    desk.configure(QUICK)
    desk.ingest(**feeds)
    with temporary_settings({"api.url": server}):
        page = (evaluate(desk.workspace.root) / "report.html").read_text("utf-8")
    assert re.search("to test on|too few cases", page)
    assert not re.search(r"\bnan\b", re.sub('data:[^"]*', "", page))
