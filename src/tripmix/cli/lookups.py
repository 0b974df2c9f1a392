"""Commands that read a release."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tripmix
from tripmix.cli.options import AsOfOption, JsonOption, SeasonOption, WorkspaceOption
from tripmix.cli.output import print_json, print_table, records
from tripmix.errors import UsageError

if TYPE_CHECKING:
    from tripmix.release.lookup import Rows
    from tripmix.release.reader import Reader, Release

_TRIPS_SHOWN = 10
_MANY = " May be repeated."


def recommend(
    tourist: Annotated[
        str | None, typer.Argument(metavar="[TOURIST]", help="A tourist_id.")
    ] = None,
    packages: Annotated[
        list[str] | None,
        typer.Option(
            "--package",
            metavar="ID",
            help="In place of a tourist: a package that a new customer took." + _MANY,
        ),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("-k", "--k", metavar="N", help="By default as many as were published."),
    ] = None,
    season: SeasonOption = None,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="ID", help="A package to choose from." + _MANY),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option("--exclude", metavar="ID", help="A package to leave out." + _MANY),
    ] = None,
    max_price: Annotated[float | None, typer.Option(metavar="PRICE", min=0)] = None,
    repeats: Annotated[
        bool | None,
        typer.Option(
            "--repeats/--no-repeats", help="Whether a package taken before may be listed."
        ),
    ] = None,
    as_of: AsOfOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a tourist's history beside their list, with reasons."""

    def query(reader: Reader) -> tuple[Reader, Rows, Rows]:
        arguments = tourist, k, packages, season, only, exclude or (), max_price, repeats
        return reader, reader.recommend(*arguments), reader.history(tourist or "")

    reader, rows, history = tripmix.open_release(workspace, as_of).run_query(query)
    is_filtered = bool(only or exclude) or max_price is not None
    show_list(reader, tourist, rows, as_json, is_filtered, history)


def similar(
    destinations: Annotated[list[str], typer.Argument(metavar="DESTINATION...")],
    market: Annotated[
        str | None, typer.Option(metavar="M", help="By default all markets as one.")
    ] = None,
    by_market: Annotated[
        bool, typer.Option("--by-market", help="Show the competitors in each market.")
    ] = False,
    k: Annotated[int, typer.Option("-k", "--k", metavar="N")] = 5,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="NAME", help="A destination to choose from." + _MANY),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option("--exclude", metavar="NAME", help="A destination to leave out." + _MANY),
    ] = None,
    less_searched: Annotated[
        bool, typer.Option("--less-searched", help="Only those with fewer searches than the given.")
    ] = False,
    as_of: AsOfOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the destinations most like one, or like several."""
    if by_market and market is not None:
        raise UsageError("Give --market or --by-market, not both.")
    release = tripmix.open_release(workspace, as_of)
    filters: dict[str, Any] = {
        "only": only,
        "exclude": exclude or (),
        "less_searched": less_searched,
    }
    if by_market:
        rows = release.run_query(
            lambda reader: reader.similarity.competitors(destinations, k, **filters)
        )
    else:
        rows = release.run_query(
            lambda reader: reader.similarity.similar(destinations, market, k, **filters)
        )
    show_similar(release, destinations, market, rows, as_json, any(filters.values()), by_market)


def export(
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE",
            help="recommendations, cocktail, similar_destinations, pccs or metrics.",
        ),
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Ends in .csv, .jsonl or .parquet.")],
    season: SeasonOption = None,
    as_of: AsOfOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write a release's table as CSV, JSON Lines or Parquet."""
    from tripmix.release.export import export_table

    release = tripmix.open_release(workspace, as_of)
    rows = export_table(release, table, file, season)
    print(f"Wrote {rows:,} rows of {table} as of {release.as_of} to {file}")


def show_list(
    release: Reader,
    tourist: str | None,
    rows: Rows,
    as_json: bool = False,
    is_filtered: bool = False,
    history: Rows | None = None,
) -> None:
    """With no tourist, the list is a new customer's. By default `history` is read here."""
    if history is None:
        history = release.history(tourist or "")
    for trip in history:
        trip["travel_date"] = str(trip["travel_date"].date())
    if as_json:
        about = {"as_of": str(release.as_of), "tourist_id": tourist, "known": bool(history)}
        print_json(about | {"history": records(history), "recommendations": records(rows)})
        return
    if history:
        latest = (
            f" (the last {_TRIPS_SHOWN} of {len(history):,})" if len(history) > _TRIPS_SHOWN else ""
        )
        print(f"Trips of {tourist}{latest}:")
        print_table(history[-_TRIPS_SHOWN:], ["travel_date", "package_id", "name", "price"])
        print()
    elif tourist is not None:
        popular = ", so these are the popular packages" * bool(rows)
        print(f"{tourist} has no trip before {release.as_of}{popular}.\n")
    if not rows:
        print(why_nothing_is_listed(release, is_filtered))
    else:
        print(f"Recommended as of {release.as_of}, season {rows[0]['season']}:")
        print_table(rows, ["rank", "package_id", "name", "price", "score", "source", "reason"])


def why_nothing_is_listed(release: Reader | Release, is_filtered: bool = False) -> str:
    from tripmix.release.format import read_table
    from tripmix.release.restrictions import read_restrictions

    if not read_table(release.path, "model/packages")["on_sale"].any():
        return f"No package is on sale on {release.as_of}."
    rules = release.manifest["settings"]["lists"]
    if is_filtered:
        return f"Nothing that is on sale on {release.as_of} is new to them and passes the filters."
    has_limit = any(rules.get(name) is not None for name in ("allow", "max_price"))
    if has_limit or rules.get("deny") or read_restrictions(release.path).lists:
        return f"Nothing that is on sale on {release.as_of} is new to them and allowed by [lists]."
    return f"Nothing that is on sale on {release.as_of} is new to them (see lists.repeats)."


def show_similar(
    release: Reader | Release,
    destinations: list[str],
    market: str | None,
    rows: Rows,
    as_json: bool = False,
    is_filtered: bool = False,
    by_market: bool = False,
) -> None:
    names, everywhere = " and ".join(destinations), "each market" if by_market else "all markets"
    where = everywhere if market is None else f"market {market}"
    if as_json:
        about = {"as_of": str(release.as_of), "destinations": destinations, "market": market}
        print_json(about | {"similar": records(rows)})
    elif not rows:
        filters = " and passes the filters" * is_filtered
        print(f"In {where}, no other destination is like {names}{filters}.")
    else:
        print(f"Like {names} in {where}, as of {release.as_of}:")
        print_table(rows, ["market", "rank", "similar_destination", "score", "source"])
