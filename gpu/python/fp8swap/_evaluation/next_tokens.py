"""A language model's predictions with their tokens, so that they can be shown in the text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MOST_SAMPLES = 3
MOST_POSITIONS = 160
_LIKELIEST = 5


@dataclass
class NextTokens:
    """For `evaluate()` to return in place of logits [samples, positions, vocabulary].

    `targets` are the ids that came next, and `decode` turns a list of ids into text.
    """

    logits: Any
    targets: Any
    decode: Callable[[list[int]], str]


def excerpt(logits: Any, targets: Any, decode: Callable[[list[int]], str]) -> dict[str, Any]:
    """The start of one sample: each token, and those that were held the likeliest in its place."""
    probabilities = logits[:MOST_POSITIONS].detach().float().softmax(-1).nan_to_num_(0.0)
    likeliest, ids = (x.tolist() for x in probabilities.topk(min(_LIKELIEST, logits.size(-1))))
    shown = targets[:MOST_POSITIONS].tolist()
    texts = {each: decode([each]) for each in {*shown, *(each for row in ids for each in row)}}

    def in_context(at: int) -> str:
        """Some tokenizers drop the space before a token that stands first."""
        last, own = texts[shown[at - 1]], texts[shown[at]]
        return f" {own}" if at and decode(shown[at - 1 : at + 1]) == f"{last} {own}" else own

    return {
        "tokens": [in_context(at) for at in range(len(shown))],
        "likeliest": [
            [[texts[each], round(p, 4)] for each, p in zip(*row, strict=True)]
            for row in zip(ids, likeliest, strict=True)
        ],
    }
