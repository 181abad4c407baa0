"""Weights that are in memory only while their block runs. At other times they read as NaN."""

from typing import Protocol

from torch import Tensor

PAGE = "_fp8swap_page"


class Page(Protocol):
    def read(self) -> Tensor: ...

    def digest(self) -> int: ...


def page_of(weight: Tensor) -> Page | None:
    return getattr(weight, PAGE, None)


def values_of(weight: Tensor) -> Tensor:
    page = page_of(weight)
    return weight.detach() if page is None else page.read()
