"""Decodes a text file, compressed or not, into blocks of UTF-8."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import chardet

from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.readers.formats import open_decompressed
from tripmix.settings.feeds import FeedSettings

BLOCK_BYTES = 24 << 20
# benchmarks/encoding_detection.py compares this list with others.
CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"]
CANDIDATES += [f"cp{number}" for number in (*range(1250, 1257), 850, 932, 949)] + ["gb18030"]
_WORD = re.compile(rb'[^\d\t\r\n,;"]+[\t\r\n,;"]?')
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class TextFile:
    """A text file. Its `encoding` is "ascii" until a block has another byte."""

    def __init__(self, path: Path, settings: FeedSettings) -> None:
        self.encoding = "ascii"
        self._path = path
        self._declared = settings.encoding
        self._setting = f"feeds.{settings.feed.name}.encoding"

    def read_blocks(self) -> Iterator[bytes]:
        """Yield the text as UTF-8 without a byte-order mark, in blocks of whole characters."""
        decoder = None
        try:
            for block in self._read_bytes():
                if decoder:
                    yield decoder.decode(block).encode()
                elif block.isascii() and b"\0" not in block and b"\x1b" not in block:
                    yield block
                else:
                    self._choose_encoding(block)
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                    yield decoder.decode(block).removeprefix("\ufeff").encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError:
            raise self._build_decoding_error(self.encoding) from None

    def _read_bytes(self) -> Iterator[bytes]:
        with self._path.open("rb") as file, open_decompressed(file) as stream:
            while block := stream.read(BLOCK_BYTES) + stream.readline(limits.MAX_LINE_BYTES):
                limits.require_unpacked_size(stream.tell(), file.tell(), limits.MAX_TEXT_BYTES)
                yield block

    def _choose_encoding(self, block: bytes) -> None:
        # UTF-16 without a byte-order mark shows in its zero bytes.
        is_unicode = block.startswith(_BYTE_ORDER_MARKS) or b"\0" in block[:100]
        words = [] if is_unicode else find_non_ascii_words(block)
        if self._declared and not is_unicode:
            self.encoding = self._declared
        else:
            sample = b"".join(words) or block
            result = chardet.detect(sample, include_encodings=CANDIDATES, compat_names=False)
            self.encoding = result["encoding"] or "utf-8"
        # A code page accepts almost any bytes, so it would garble UTF-8 without an error.
        is_utf8 = codecs.lookup(self.encoding).name.startswith("utf-8")
        if words and not is_utf8 and 2 * sum(map(_is_utf8_text, words)) >= len(words):
            if not self._declared:
                raise self._build_decoding_error("utf-8")
            raise DataError(
                f'it is UTF-8 text, but {self._setting} is "{self._declared}". Remove the setting, '
                "or save the file as UTF-8 with a byte-order mark, which overrides the setting."
            )

    def _build_decoding_error(self, encoding: str) -> DataError:
        line = 1
        for text in codecs.iterdecode(self._read_bytes(), encoding, "replace"):
            line += text.partition("\ufffd")[0].count("\n")
            if "\ufffd" in text:
                break
        return DataError(
            f"line {line} is not {encoding} text. Save the whole file in one encoding, or name "
            f'its encoding in {self._setting}, such as "cp1250" or "shift_jis".'
        )


def find_non_ascii_words(block: bytes) -> list[bytes]:
    """Return the distinct non-ASCII words in 1 MiB of `block`, from the first such word.

    Detection is more accurate on these than on the whole text, most of which is ids and dates.
    """
    start = max(0, len(re.match(rb"[\0-\x7f]*+", block)[0]) - 100)  # type: ignore[index]
    words = _WORD.findall(block, start, start + (1 << 20))
    return [word for word in dict.fromkeys(words) if not word.isascii()]


def _is_utf8_text(word: bytes) -> bool:
    """Bytes that are valid UTF-8 by chance give two-byte letters of unrelated scripts."""
    text = word.decode(errors="ignore")
    letters = [char for char in text if char > "\x7f" and unicodedata.category(char)[0] in "LM"]
    scripts = {unicodedata.name(char, "?").split()[0] for char in letters}
    is_accidental = len(scripts) > 1 and max(text) < "\u0800" and not re.search("[A-Za-z]", text)
    return text.encode() == word and not is_accidental
