"""Compares calls that detect the encoding of a feed file: python benchmarks/encoding_detection.py

The files hold the names of cities and countries from Babel's locale data, among ASCII rows.
A detection is correct if it decodes the file to the original text.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator

import chardet
from babel import Locale

from tripmix.ingest.readers.decoding import CANDIDATES, find_non_ascii_words

LANGUAGES = {
    "utf-8": "de cs ru zh ja",
    "cp1252": "de fr es pt it sv da",
    "mac-roman": "de fr es",
    "cp850": "de fr es",
    "cp1250": "cs pl hu",
    "cp1251": "ru uk",
    "cp1253": "el",
    "cp1254": "tr",
    "cp1255": "he",
    "cp1256": "ar",
    "cp932": "ja",
    "gb18030": "zh",
    "cp949": "ko",
}
HEADERS = (
    "user_id,destination,searched_at",
    "landscape_id,name,area",
    "package_id,name,price",
    "Kunde,Reiseziel,Datum",
    "Tour code,Title,Last modified",
)
WINDOWS_CANDIDATES = [name for name in CANDIDATES if name not in ("mac-roman", "cp850")]


def generate_files() -> Iterator[tuple[str, bytes]]:
    """Yield the encoding and the content of files with 1, 3, 10 or 30 non-ASCII names."""
    generator = random.Random(0)
    for encoding, languages in LANGUAGES.items():
        for locale in map(Locale, languages.split()):
            cities = {zone.get("city", "") for zone in locale.time_zones.values()}
            names = [
                name
                for name in sorted(cities | set(locale.territories.values()))
                if not name.isascii() and name.encode(encoding, "replace").decode(encoding) == name
            ]
            for name_count in (1, 3, 10, 30):
                for header in HEADERS:
                    cells = generator.sample(names, min(name_count, len(names)))
                    cells = 2 * cells + name_count * ["Rome", "Oslo"]
                    rows = [f"u{n},{cell},2025-03-14 10:00" for n, cell in enumerate(cells)]
                    yield encoding, "\r\n".join([header, *rows]).encode(encoding)


def detect_with_chardet(sample: bytes, candidates: list[str] | None) -> str | None:
    """Return chardet's choice among `candidates`, or among all encodings."""
    return chardet.detect(sample, include_encodings=candidates, compat_names=False)["encoding"]


def detect_with_normalizer(sample: bytes) -> str | None:
    """Return charset-normalizer's choice among CANDIDATES."""
    from charset_normalizer import from_bytes  # requests installs it

    match = from_bytes(sample, cp_isolation=CANDIDATES).best()
    return match.encoding if match else None


def main() -> None:
    """Print the number of correct detections for each sample and call."""
    samples: dict[str, Callable[[bytes], bytes]] = {
        "whole file": bytes,
        "non-ASCII words": lambda content: b"".join(find_non_ascii_words(content)),
    }
    calls: dict[str, Callable[[bytes], str | None]] = {
        "chardet, all encodings": lambda sample: detect_with_chardet(sample, None),
        "chardet, Windows only": lambda sample: detect_with_chardet(sample, WINDOWS_CANDIDATES),
        "chardet, CANDIDATES": lambda sample: detect_with_chardet(sample, CANDIDATES),
        "charset-normalizer": detect_with_normalizer,
    }
    files = list(generate_files())
    print(f"{len(files)} files: {dict(Counter(encoding for encoding, _ in files))}")
    for sample_name, select in samples.items():
        for call_name, detect in calls.items():
            errors = Counter(
                encoding
                for encoding, content in files
                if content.decode(detect(select(content)) or "ascii", "replace")
                != content.decode(encoding)
            )
            correct_count = len(files) - errors.total()
            print(f"{sample_name:17}{call_name:24}{correct_count} correct; wrong: {dict(errors)}")


if __name__ == "__main__":
    main()
