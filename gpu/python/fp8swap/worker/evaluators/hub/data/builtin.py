"""The text that is used when there is no `--data`. It comes with every Python."""

import ast
import re
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

from .source import Sample

NAME = "Python's documentation (pydoc_data.topics)"
RUNNING_NAME = "Python's documentation (pydoc_data.topics, then the library's docstrings)"

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_NOT_THE_LIBRARY = re.compile(r"tests?|idlelib|lib2to3|encodings|pydoc_data|(site|dist)-packages")


def paragraphs() -> list[Sample]:
    """Paragraphs of prose, spread evenly through the whole."""
    parts = (part for name in sorted(topics) for part in topics[name].split("\n\n"))
    prose = dict.fromkeys(" ".join(p.split()) for p in parts if re.match(r"[A-Z][a-z]", p))
    texts = [text for text in prose if len(text) > 300]
    return [Sample(text) for start in range(8) for text in texts[start::8]]


def queries() -> list[Sample]:
    """Pairs for a reranker: a paragraph's first words, with its own rest or with another's."""
    words = [sample.text.split() for sample in paragraphs()]
    return [
        Sample(" ".join(own[:10]), " ".join(words[at - at % 2][10:]))
        for at, own in enumerate(words)
    ]


def _docstrings() -> Iterator[str]:
    for entry in sorted(Path(sysconfig.get_path("stdlib")).iterdir()):
        paths = sorted(entry.glob("*.py")) if entry.is_dir() else [entry] * (entry.suffix == ".py")
        for path in [] if _NOT_THE_LIBRARY.fullmatch(entry.name) else paths:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                nodes = ast.walk(ast.parse(path.read_bytes()))
            texts = (ast.get_docstring(node) for node in nodes if isinstance(node, _DOCUMENTED))
            yield "\n\n".join(filter(None, texts))


def running_text() -> Iterator[Sample]:
    """Long texts, for `--length`. Topics repeat one another, so a paragraph comes only once."""
    seen: set[str] = set()
    for texts in ((topics[name] for name in sorted(topics)), _docstrings()):
        for text in texts:
            parts = [part for part in dict.fromkeys(text.split("\n\n")) if part not in seen]
            seen.update(parts)
            if text := "\n\n".join(parts).strip():
                yield Sample(text)
