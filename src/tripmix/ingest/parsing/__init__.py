"""Parsers: from raw values to the typed columns of a feed."""
