"""Globs for module paths, in the grammar that base/glob.h gives."""

import functools
import re

_PIECE = re.compile(r"\[(?:(?P<not>[!^])|(?![!^]))(?P<members>.[^]]*)\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"(.)(?:-(.))?", re.DOTALL)


def _translate(piece: re.Match[str]) -> str:
    if piece["members"] is None:
        return {"*": ".*", "?": "."}.get(piece[0][0], re.escape(piece[0]))

    ranges = [(low, high or low) for low, high in _MEMBER.findall(piece["members"])]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high)
    if not members:
        return "." if piece["not"] else "(?!)"
    return f"[{'^' if piece['not'] else ''}{members}]"


@functools.cache
def pattern_of(glob: str, ignore_case: bool) -> re.Pattern[str]:
    """It matches the whole of a path that fits the glob, or that lies inside one that does."""
    flags = re.DOTALL | re.ASCII | (re.IGNORECASE if ignore_case else 0)
    return re.compile(_PIECE.sub(_translate, glob) + r"(?:\..*)?\Z", flags)
