"""A study's three sizes: for tests, for everyday use, and the paper's."""

from typing import TypeVar

from adtls_analysis.model import Size

_Value = TypeVar("_Value")


def pick(size: Size, tiny: _Value, default: _Value, full: _Value) -> _Value:
    return {"tiny": tiny, "default": default, "full": full}[size]
