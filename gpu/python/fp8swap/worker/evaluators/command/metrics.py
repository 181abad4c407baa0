"""Finds metrics in what a command prints. Where one is printed twice, the last counts."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator

from ...faults import Refusal

# The worker puts this into both outputs when the model first computes.
MODEL_STARTS = "\0fp8swap: the model starts\0"

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)"
_NUMBER = rf"[-+]?(?:{_DIGITS}(?:e[-+]?\d+)?|nan|inf)"
_WORD = r"[a-z_][\w./@-]*"
_PAIR = re.compile(
    rf"""(?<![\w./@-])({_WORD}(?: {_WORD}){{0,2}})(['"]?\s*[:=]\s*['"]?| +)(?:tensor\()?"""
    rf"({_NUMBER})(?![\w:/]|\.\w|,\d)",
    re.IGNORECASE,
)
_COCO = re.compile(rf"\((A[PR])\) @\[ IoU=(\S+) *\| area= *(\w+).*\] = ({_NUMBER})")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")

_QUALITY = re.compile(
    r"(?<![a-z])(loss|nll|ppl|perplexity|bpb|bpc|acc|accuracy|top|prec|precision|recall|f1|auc|map"
    r"|m?iou|err|error|[wc]er|r?mse|mae|bleu|rouge|psnr|fid|score|reward)[-@_]?\d*$",
    re.IGNORECASE,
)
_HELD_OUT = re.compile(r"(?<![a-z])(val|valid|validation|eval|test|dev)(?![a-z])", re.IGNORECASE)
_COUNTER = re.compile(r"(?<![a-z])(step|iter|iteration|epoch|lr|learning.rate)s?$", re.IGNORECASE)
TIMING = re.compile(r"time|sec|elapsed|latency|speed|throughput|/s", re.IGNORECASE)


def compile_patterns(texts: list[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(text, re.MULTILINE) for text in texts]
    except re.error as error:
        raise Refusal(f"--metric {error.pattern!r} is no regular expression: {error}.") from None


def _as_number(value: object) -> float | None:
    is_number = re.fullmatch(_NUMBER, str(value).strip(), re.IGNORECASE)
    return float(str(value).replace(",", "")) if is_number else None


def _from_patterns(text: str, patterns: list[re.Pattern[str]]) -> dict[str, float]:
    found: dict[str, float] = {}
    for place, pattern in enumerate(patterns, 1):
        unnamed = "metric" if len(patterns) == 1 else f"metric{place}"
        for match in pattern.finditer(text):
            groups = match.groupdict() or {unnamed: match[min(1, pattern.groups)]}
            numbers = {name: _as_number(value) for name, value in groups.items()}
            found |= {name: number for name, number in numbers.items() if number is not None}
    return found


def _as_record(line: str) -> dict[object, object] | None:
    """A line of JSON, or a dict as Python prints it."""
    for parse in (json.loads, ast.literal_eval) if line.lstrip().startswith("{") else ():
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            return record if isinstance(record := parse(line.strip()), dict) else None
    return None


def _read_line(line: str) -> Iterator[tuple[str, float, bool]]:
    """Each name, its number, and whether it looks like a result."""
    if (record := _as_record(line)) is not None:
        for key, value in record.items():
            if (number := _as_number(value)) is not None:
                yield str(key), number, not (_COUNTER.search(str(key)) or TIMING.search(str(key)))
        return

    # Of pycocotools' table, whose brackets hold settings, this is the row that papers report.
    if row := _COCO.search(line):
        if row.groups()[:3] == ("AP", "0.50:0.95", "all"):
            yield "mAP", float(row[4]), True
        return

    # With only a space between them, as in "val loss 2.38", both must look like a metric.
    for name, separator, value in _PAIR.findall(line):
        is_quality = _QUALITY.search(name) is not None
        if separator.strip() or (is_quality and not value.isdigit()):
            yield name, float(value.replace(",", "")), is_quality


def _from_lines(text: str) -> dict[str, tuple[float, bool]]:
    """Those of the last line that has any come first, as that is where a script's result is."""
    found: dict[str, tuple[float, bool]] = {}
    for line in reversed(text.splitlines()):
        for name, number, is_result in _read_line(line):
            found.setdefault(name, (number, is_result))
    return found


def _choose(output: str, errors: str) -> dict[str, float]:
    """Standard error, where `logging` writes, counts if it has results and the output has none."""
    found, logged = _from_lines(output), _from_lines(errors)
    if not any(is_result for _, is_result in found.values()):
        found = {name: each for name, each in logged.items() if each[1] or not found} | found

    def rank(name: str) -> tuple[bool, bool, bool]:
        is_result = found[name][1]
        is_aside = bool(_COUNTER.search(name) or TIMING.search(name))
        return not is_result, not (is_result and _HELD_OUT.search(name)), is_aside

    return {name: found[name][0] for name in sorted(found, key=rank)}


def _since_model_started(text: str) -> str:
    """With the line that was under way then."""
    before, marker, after = text.partition(MODEL_STARTS)
    return before.rpartition("\n")[2] + after if marker else text


def read_metrics(
    output: str, errors: str, patterns: list[re.Pattern[str]], names: list[str] | None = None
) -> dict[str, float]:
    """Those with the `names`, or else all but the settings that come before the model starts."""
    texts = [_ESCAPE.sub("", text) for text in (output, errors)]
    output, errors = (text.replace(MODEL_STARTS, "") for text in texts)
    if patterns:
        found = _from_patterns(output, patterns) or _from_patterns(errors, patterns)
    elif names is not None:
        printed = _from_lines(errors) | _from_lines(output)
        found = {name: printed[name][0] for name in names if name in printed}
    else:
        found = _choose(*map(_since_model_started, texts)) or _choose(output, errors)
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
