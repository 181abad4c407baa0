"""Finds metrics in what a command prints. Where one is printed twice, the last counts."""

import json
import re

from ..faults import Refusal

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_WORD = r"[a-z_][\w./@-]*"
_PAIR = re.compile(
    rf"""({_WORD}(?: {_WORD}){{0,2}})['"]?\s*[:=]\s*(?:tensor\()?({_NUMBER})(?![\w:/]|\.\w)""",
    re.IGNORECASE,
)
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


def compile_patterns(texts: list[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(text, re.MULTILINE) for text in texts]
    except re.error as error:
        raise Refusal(f"--metric {error.pattern!r} is no regular expression: {error}.") from None


def _from_patterns(text: str, patterns: list[re.Pattern[str]]) -> dict[str, float]:
    found = {}
    for number, pattern in enumerate(patterns, 1):
        unnamed = "metric" if len(patterns) == 1 else f"metric{number}"
        for match in pattern.finditer(text):
            for name, value in (
                match.groupdict() or {unnamed: match[min(1, pattern.groups)]}
            ).items():
                if value and re.fullmatch(_NUMBER, value.strip(), re.IGNORECASE):
                    found[name] = float(value)
    return found


def _from_json(text: str) -> dict[str, float]:
    found: dict[str, float] = {}
    for line in text.splitlines():
        try:
            record = json.loads(line) if line.lstrip().startswith("{") else {}
        except ValueError:
            continue
        found |= {name: float(x) for name, x in record.items() if type(x) in (int, float)}
    return found


def _from_pairs(text: str) -> dict[str, float]:
    """Those of the last line that has any come first, as that is where a script's result is."""
    found: dict[str, float] = {}
    for line in reversed(text.splitlines()):
        for name, value in _PAIR.findall(line):
            found.setdefault(name, float(value))
    return found


def read_metrics(output: str, errors: str, patterns: list[re.Pattern[str]]) -> dict[str, float]:
    """Standard error, where `logging` writes, is read if standard output has no metric."""
    for text in (_ESCAPE.sub("", output), _ESCAPE.sub("", errors)):
        found = (
            _from_patterns(text, patterns) if patterns else _from_json(text) or _from_pairs(text)
        )
        if found:
            return found

    advice = (
        "No --metric pattern matched a number in it."
        if patterns
        else 'Have it print a line such as {"loss": 0.5} or "loss: 0.5", or pass --metric REGEX.'
    )
    last = "\n".join(output.splitlines()[-10:])
    raise Refusal(
        f"The command printed no metric. {advice}" + f"\nIts last output:\n{last}" * bool(last)
    )
