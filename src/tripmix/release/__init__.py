"""Releases: their format, how one is published, and how it is read."""
