"""Readers: from a file in any supported format to chunks of raw values."""
