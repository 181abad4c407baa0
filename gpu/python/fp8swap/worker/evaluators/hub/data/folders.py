"""Records from a folder of images, audio clips or texts, one in each file."""

import re
from pathlib import Path

from . import files
from .source import Records, Source

SUFFIXES = {
    "image": {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm"},
    "audio": {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff", ".au"},
    "text": {".txt", ".md", ".rst"},
}


def list_files(folder: Path) -> list[Path]:
    """Without hidden files, and those that Windows and macOS leave behind."""
    litter = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini")
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(p for p in paths if not any(map(litter.fullmatch, p.relative_to(folder).parts)))


def _read(path: Path, source: Source) -> str:
    with files.open_text(path, files.encoding_of(path, source.encoding)) as file:
        return file.read()


def _transcripts(paths: list[Path], source: Source) -> dict[Path, tuple[Path, str]]:
    """For a clip's path without its suffix, the file that has its words, and the words.

    That is CLIP.txt, or a *.trans.txt with lines of a clip's name and its words, as in LibriSpeech.
    """
    found: dict[Path, tuple[Path, str]] = {}
    for path in paths:
        if path.name.endswith(".trans.txt"):
            lines = (line.partition(" ") for line in _read(path, source).splitlines())
            found |= {path.parent / name: (path, words) for name, _, words in lines}
        elif path.suffix.lower() == ".txt":
            found[path.with_suffix("")] = path, _read(path, source)
    return found


def read(folder: Path, paths: list[Path], source: Source) -> Records:
    """A subfolder's name is its files' label."""
    wanted = [path for path in paths if path.suffix.lower() in SUFFIXES[source.medium]]
    has_words = source.medium == "audio" and source.takes_answers
    transcripts = _transcripts(paths, source) if has_words else {}
    words = {path: transcripts.get(path.with_suffix(""), (path, None)) for path in wanted}

    for path in sorted(set(paths) - set(wanted) - {file for file, _ in words.values()}):
        source.remark(f"Files that are not {source.medium} are left out", path.name)

    for path in wanted:
        record: dict[str, object] = {
            source.medium: _read(path, source) if source.medium == "text" else path
        }
        if transcripts:
            record["transcript"] = words[path][1]
        if path.parent != folder:
            record["label"] = path.parent.name
        yield str(path.relative_to(folder)), record
