"""Patterns that name modules in a quantization_config.

vLLM matches them against its own names, which differ from the checkpoint's in their prefixes and in
their middles, and it takes a layer that nothing matches for unquantised. So the commonest scheme is
given to every "Linear", and each other module gets the loosest pattern that tells it from the rest.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

_ANY = r"(.*\.)?"


def _spell(parts: list[str]) -> str:
    return re.escape(".".join(parts))


def _candidates(name: str) -> Iterator[str]:
    """From the loosest. Each also takes in the modules inside what it matches."""
    parts = name.split(".")
    block = next((at for at, part in enumerate(parts) if part.isdigit()), 0)
    if not block:
        yield from (_spell(parts[start:]) for start in reversed(range(len(parts))))
        return

    ends = [_spell(parts[start:]) for start in reversed(range(block + 1, len(parts)))]
    yield from ends
    for start in reversed(range(block)):
        stem = _spell(parts[start : block + 1])
        yield from (rf"{stem}\.{_ANY}{end}" for end in ends)
        yield _spell(parts[start:])


def _outermost(name: str, alike: dict[str, set[Hashable]]) -> str:
    """A part outside the blocks that is all treated alike, such as a vision tower, has one name."""
    parts = name.split(".")
    for end in range(1, len(parts)):
        if any(part.isdigit() for part in parts[: end + 1]):
            break
        if len(alike[".".join(parts[:end])]) == 1:
            return ".".join(parts[:end])
    return name


def name_targets(treatments: dict[str, Hashable], usual: Hashable) -> dict[Hashable, list[str]]:
    """For each treatment but the `usual` one, given that of every name of every module."""
    alike: dict[str, set[Hashable]] = defaultdict(set)
    for name, treatment in treatments.items():
        for end in re.finditer(r"\.", name):
            alike[name[: end.start()]].add(treatment)

    found: dict[Hashable, list[str]] = {}
    for treatment in dict.fromkeys(each for each in treatments.values() if each != usual):
        others = "\n".join(name for name, each in treatments.items() if each != treatment)
        patterns: dict[str, None] = {}
        is_free: dict[str, bool] = {}
        for name in (name for name, each in treatments.items() if each == treatment):
            whole = _outermost(name, alike)
            for core in _candidates(whole):
                if core not in is_free:
                    is_free[core] = not re.search(rf"(^|\.){core}(\.|$)", others, re.MULTILINE)
                if is_free[core]:
                    patterns[name if name == "lm_head" else rf"re:{_ANY}{core}(\..*)?$"] = None
                    break
            else:
                patterns[name] = None
        found[treatment] = list(patterns)
    return found
