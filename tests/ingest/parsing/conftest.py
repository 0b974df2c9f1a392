from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest

from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.parsing.columns import ColumnParser
from tripmix.settings.feeds import Feeds


@pytest.fixture(scope="session")
def parse():
    """Return a function that parses chunks of one column, `value`, as a file is parsed.

    A chunk is a list of text or an Arrow array. Every row has line 7, since lines may repeat.
    """

    def parse_chunks(column_type, *chunks, currency=None, **options):
        columns = {"value": column_type} | ({"unit": "currency"} if "price" in column_type else {})
        feed = replace(FEEDS["bookings"], columns=columns, required=("value",))
        parser = ColumnParser(feed, Feeds().get_feed("bookings").model_copy(update=options))
        frames = [create_frame(chunk, currency) for chunk in chunks]
        rows = pd.concat(map(parser.parse_chunk, frames))
        if not parser.resolve_formats():
            rows = pd.concat(map(parser.parse_chunk, frames))
            assert parser.resolve_formats()
        return rows.reset_index(drop=True)

    return parse_chunks


def create_frame(chunk, currency):
    dtype = pd.ArrowDtype(chunk.type) if isinstance(chunk, pa.Array) else "str"
    frame = pd.DataFrame({"value": pd.array(chunk, dtype)}, [7] * len(chunk))
    return frame.assign(unit=currency) if currency else frame
