"""Opens a data file, which may be compressed, as a stream."""

import codecs
import contextlib
import io
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

from fsspec.compression import compr
from fsspec.utils import infer_compression

from ....faults import Refusal

_HEAD_BYTES = 1 << 22

# Legacy encodings cannot be told from one another in a short file, so only one is accepted unasked.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def suffix_of(path: Path) -> str:
    """In small letters, and without that of its compression."""
    return (Path(path.stem) if infer_compression(path.name) else path).suffix.lower()


@contextlib.contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file, compr[infer_compression(path.name)](file, mode="rb") as plain:
            yield plain
    except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise Refusal(f"Cannot read {path}: {reason}. Check the file, or copy it again.") from None


def encoding_of(path: Path, named: str | None) -> str:
    if named:
        try:
            return codecs.lookup(named).name
        except LookupError:
            raise Refusal(
                f"--encoding takes a name such as gbk or cp1251, not '{named}'."
            ) from None

    import charset_normalizer

    with _open_bytes(path) as file:
        head = file.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:  # it must not end inside a character
        head = head.rstrip(bytes(range(128, 256))).ljust(_HEAD_BYTES)

    match = charset_normalizer.from_bytes(
        head, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise _not_text(path, "UTF-8, UTF-16 or Windows-1252")
    return match.encoding


def _not_text(path: Path, encoding: str) -> Refusal:
    return Refusal(
        f"{path} is not text in {encoding}, or it is cut off. Name its encoding with --encoding, "
        "such as gbk, shift_jis or cp1251, or save it as UTF-8 text, CSV or JSON Lines."
    )


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Every kind of line end is read as a newline."""
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    with _open_bytes(path) as file:
        try:
            yield io.TextIOWrapper(file, "utf-8-sig" if is_utf8 else encoding)
        except UnicodeError:
            raise _not_text(path, "UTF-8" if is_utf8 else encoding) from None
