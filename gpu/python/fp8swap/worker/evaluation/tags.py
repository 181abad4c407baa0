"""How a layer names the site that built it. Copies and pickles keep the number."""

from typing import Any

TAG = "_fp8swap_site"


def site_of(layer: Any) -> int | None:
    return getattr(layer, TAG, None)
