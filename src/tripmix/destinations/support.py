"""Minimum support: the markets, destinations and pairs that enough distinct users searched."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from tripmix.arrays import Bools, Sparse, incidence, runs
from tripmix.destinations.cooccurrence import Cooccurrence, Window
from tripmix.destinations.pairs import mirrored, upper_pairs
from tripmix.history import Searches
from tripmix.parallel import thread_map
from tripmix.settings.schema import DestinationSettings

_PARTITION_COUNT = 4


def select_windows(
    searches: Searches, settings: DestinationSettings, first_week: int = 0
) -> list[Window]:
    """Return the recent and the older window, without the markets below `min_users`.

    The destination counts of a market with one user would reveal that user's pairs.
    """
    split = first_week + settings.weeks
    spans = range(first_week, split), range(split, first_week + settings.history_weeks)
    recent, older = (Window.of(searches.interests, span, settings.max_per_user) for span in spans)
    is_selected = recent.is_kept | older.is_kept
    markets = searches.interests["market"].to_numpy()
    selected_markets = markets[is_selected]
    user_starts = runs(selected_markets, searches.interests["user"].to_numpy()[is_selected])[:-1]
    user_counts = np.bincount(selected_markets[user_starts], minlength=len(searches.markets))
    is_supported = (user_counts >= settings.min_users)[markets]
    return [replace(window, is_kept=window.is_kept & is_supported) for window in (recent, older)]


def build_user_matrix(windows: list[Window], destination_count: int) -> Sparse:
    """Return the binary users × destinations matrix, over all markets and weeks of `windows`."""
    users = windows[0].interests["user"].to_numpy()
    destinations = windows[0].interests["destination"].to_numpy()
    is_selected = np.any([window.is_kept for window in windows], axis=0)
    size = int(users.max(initial=0)) // _PARTITION_COUNT + 1

    def build_partition(start: int) -> Sparse:
        rows = np.flatnonzero(is_selected & (users >= start) & (users < start + size))
        return incidence(users[rows] - start, destinations[rows], (size, destination_count))

    partitions = thread_map(build_partition, range(0, _PARTITION_COUNT * size, size))
    return sparse.vstack(partitions, "csr")


def find_supported_pairs(user_matrix: Sparse, min_users: int) -> Sparse:
    """Return a boolean matrix of the pairs i < j that at least `min_users` users searched."""
    return upper_pairs(user_matrix, least=min_users, each=thread_map).astype(bool, copy=False)


def filter_pooled_pairs(pooled: Cooccurrence, window: Window, min_users: int) -> Cooccurrence:
    """Drop the pairs below `min_users` distinct users. `pooled` counts a user once per market."""
    user_matrix = build_user_matrix([window], len(pooled.searches))
    is_supported = mirrored(find_supported_pairs(user_matrix, min_users), None)
    return replace(pooled, together=pooled.together.multiply(is_supported)).filter_pairs(min_users)


def find_supported_destinations(user_matrix: Sparse, min_users: int) -> Bools:
    """Return, for each destination, whether at least `min_users` users searched it."""
    return np.bincount(user_matrix.indices, minlength=user_matrix.shape[1]) >= min_users
