from datetime import date

import pytest

from tripmix.weeks import default_as_of

WEDNESDAY = date(2026, 3, 11)


@pytest.mark.parametrize(
    ("today", "last_event", "has_release", "expected"),
    [
        (WEDNESDAY, date(2026, 3, 10), False, date(2026, 3, 9)),
        (date(2026, 3, 9), date(2026, 3, 8), True, date(2026, 3, 9)),
        (WEDNESDAY, date(2025, 8, 31), False, date(2025, 9, 1)),
        (WEDNESDAY, date(2025, 9, 1), False, date(2025, 9, 8)),
        (WEDNESDAY, date(2025, 8, 31), True, date(2026, 3, 9)),
    ],
)
def test_default_as_of(today, last_event, has_release, expected):
    assert default_as_of(today, last_event, has_release) == expected
