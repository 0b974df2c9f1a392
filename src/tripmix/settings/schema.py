"""Every setting, with its default and the description that `tripmix init` writes."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from tripmix.settings.feeds import Feeds
from tripmix.settings.section import Section, Share, Zone

ENV_PREFIX = "TRIPMIX_"
MAX_TOPICS = 1000


Positive = Annotated[int, Field(ge=1)]
Prior = Annotated[float, Field(ge=1e-6, le=1e3)]
TopicCount = Annotated[int, Field(ge=1, le=MAX_TOPICS)]
Month = Annotated[int, Field(ge=1, le=12)]


class SeasonSettings(Section):
    starts: list[Month] = Field(
        default=[],
        description="The first month of each season. Empty: found from the bookings",
        examples=[[3, 6, 9, 12]],
    )
    max_count: Month = Field(default=4, description="The most seasons to find")
    min_share: Share = Field(default=0.1, description="The least share of bookings in a season")


class PriceSettings(Section):
    max_bands: Positive = Field(default=5, description="The most price bands to find")
    min_share: Share = Field(default=0.02, description="The least share of bookings in a band")


class TopicSettings(Section):
    count: TopicCount = Field(default=100, description="The number of topics, K")
    chains: Positive = Field(default=4, description="Chains, whose predictions are averaged")
    sweeps: Positive = Field(default=1001, description="The most sweeps of a chain")
    stop_early: bool = Field(default=True, description="End each chain's burn-in on its plateau")
    samples: Positive = Field(
        default=10, description="Samples of a chain, ten sweeps apart, whose counts are averaged"
    )
    alpha: Prior | None = Field(
        default=None, description="The prior of a tourist's topics. Unset: 50 / K", examples=[0.5]
    )
    beta: Prior = Field(default=0.1, description="The prior of a topic's landscapes")
    fit_priors: bool = Field(
        default=False, description="Fit alpha and beta to the data, starting from those values"
    )


class ListSettings(Section):
    length: Positive = Field(default=10, description="Packages for each tourist")
    method: Literal["auto", "blend", "cocktail", "popularity"] = Field(
        default="auto",
        description="What recommendations.parquet holds. auto: the blend, unless the cocktail or "
        "popularity clearly beats it on the held-out weeks",
    )
    allow: list[str] | None = Field(
        default=None,
        description="Only these package or product ids may be listed. Unset: all on sale",
        examples=[["P0001", "P0002"]],
    )
    deny: list[str] = Field(
        default=[], description="Package or product ids that are never listed", examples=[["P0003"]]
    )
    max_price: float | None = Field(
        default=None,
        ge=0,
        description="Only packages known to cost at most this are listed",
        examples=[1500],
    )
    repeats: bool = Field(default=False, description="A list may hold what the tourist has taken")
    exact_vote_up_to: Positive = Field(
        default=10_000,
        description="With more tourists than this, the neighbour vote is fitted to a sample's",
    )
    new_package_correlation: Share = Field(
        default=0.7,
        description="A new package joins the top candidates whose topics correlate with its own "
        "by more than this",
    )


class DestinationSettings(Section):
    weeks: int = Field(default=8, ge=1, le=520, description="Weeks of searches in the matrices")
    method: Literal["borrowed", "pccs"] = Field(
        default="borrowed",
        description="What similar_destinations.parquet holds. borrowed: each market also draws on "
        "the others and on older weeks",
    )
    history_weeks: int = Field(
        default=104, ge=1, le=520, description="The most weeks of searches to borrow from"
    )
    length: Positive = Field(default=50, description="Similar destinations for each destination")
    w: Share | None = Field(
        default=None,
        description="The popularity weight of PCCS. Unset: chosen on held-out searches",
        examples=[0.5],
    )
    max_per_user: int = Field(
        default=100,
        ge=2,
        description="A user with more destinations than this in the window is a crawler, "
        "and is left out",
    )
    min_users: Positive = Field(
        default=2,
        description="A pair of destinations is published only if at least this many users "
        "searched both. 1 publishes the paper's full matrix",
    )
    deny: list[str] = Field(
        default=[],
        description="Destinations that are never listed as similar to another",
        examples=[["Atlantis"]],
    )
    ignore_users: list[str] = Field(
        default=[], description="User ids whose searches are left out", examples=[["monitor-1"]]
    )


class EvaluationSettings(Section):
    topic_counts: list[TopicCount] = Field(
        default=[10, 20, 50, 100, 200],
        description="The values of K at which `tripmix evaluate` compares the topic models",
    )


class ScheduleSettings(Section):
    cron: str = Field(
        default="0 6 * * 1", description="When `tripmix serve` runs, in the workspace's time zone"
    )
    catch_up_weeks: int = Field(
        default=13, ge=0, description="A run with no date also builds gaps among so many weeks"
    )


class CheckSettings(Section):
    least_share: Share = Field(
        default=0.25,
        description="A week with under this share of the usual events is suspiciously thin",
    )
    ignore: list[str] = Field(
        default=[],
        description="Feeds or markets that may be stale or thin without stopping a run",
        examples=[["searches", "DE"]],
    )
    ignore_drift: list[str] = Field(
        default=[],
        description="Drift metrics whose changes are reported, but never stop a run",
        examples=[["packages_on_sale"]],
    )
    notify: str | None = Field(
        default=None,
        description="A Prefect notification block, for failures and marked drops in quality",
        examples=["slack-webhook/alerts"],
    )


class BackfillSettings(Section):
    workers: Positive | None = Field(
        default=None,
        description="Weeks built at once. Unset: one a core, up to four",
        examples=[2],
    )
    dask_address: str | None = Field(
        default=None,
        description="A Dask scheduler whose workers see the workspace under the same path",
        examples=["tcp://127.0.0.1:8786"],
    )


class RetentionSettings(Section):
    weeks: Positive = Field(default=104, description="`prune` keeps this many of the newest weeks")
    rebuilt_weeks: int = Field(
        default=26, ge=0, description="... and a build that was replaced, until it is so old"
    )
    unload_weeks: int = Field(
        default=13, ge=0, description="... and what `unload` needs, for loads up to so old"
    )
    search_weeks: Positive | None = Field(
        default=None,
        description="`prune` deletes searches older than this many weeks. Unset: it keeps all",
        examples=[130],
    )


class ReleaseSettings(Section):
    group: str | None = Field(
        default=None,
        description="A Unix group, by name or id, whose members may read the releases",
        examples=["mailing"],
    )


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        extra="forbid",
        frozen=True,
        env_prefix=ENV_PREFIX,
        env_nested_delimiter="__",
        hide_input_in_errors=True,
    )

    timezone: Zone = Field(default="UTC", description="The zone in which days and weeks begin")
    seed: int = Field(default=0, ge=0, description="The seed of every random choice")
    feeds: Feeds = Feeds()
    seasons: SeasonSettings = SeasonSettings()
    prices: PriceSettings = PriceSettings()
    topics: TopicSettings = TopicSettings()
    lists: ListSettings = ListSettings()
    destinations: DestinationSettings = DestinationSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    checks: CheckSettings = CheckSettings()
    backfill: BackfillSettings = BackfillSettings()
    retention: RetentionSettings = RetentionSettings()
    releases: ReleaseSettings = ReleaseSettings()
