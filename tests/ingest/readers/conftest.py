from types import SimpleNamespace

import pandas as pd
import pytest

from tripmix.ingest.discovery import FeedFile, Part
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.readers.files import read_chunks
from tripmix.ingest.sources import LocalFile
from tripmix.settings.feeds import Feeds


@pytest.fixture
def read_file(tmp_path):
    """Return a function that writes a file, or a list of parts, and returns its raw rows."""

    def read(feed, content, suffix=".csv", partitions=None, **options):
        parts = []
        for index, part in enumerate(content if isinstance(content, list) else [content]):
            path = tmp_path / f"{feed}-{index}{suffix}"
            path.write_bytes(part if isinstance(part, bytes) else part.encode())
            parts.append(Part(LocalFile(path), partitions[index] if partitions else {}))
        settings = Feeds(**{feed: options}).get_feed(feed)
        chunks = list(read_chunks(FeedFile(FEEDS[feed], parts), settings, tmp_path))
        rows = pd.concat([chunk.rows for chunk in chunks])
        return SimpleNamespace(
            chunks=chunks,
            rows=rows,
            lines=rows.index.tolist(),
            columns={name: [None if v is pd.NA else v for v in rows[name]] for name in rows},
            filtered_count=sum(chunk.filtered_count for chunk in chunks),
        )

    return read
