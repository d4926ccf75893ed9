"""Numba, set up once. Importing it takes half a second, so its users are imported only when they are needed."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """A private function can be called only from compiled code, which makes it quicker to compile."""
    options = {"nogil": True, "error_model": "numpy", "no_cpython_wrapper": function.__name__.startswith("_")}
    try:
        return cast(Function, numba.njit(cache=True, no_cfunc_wrapper=True, **options)(function))
    except RuntimeError:  # There is nowhere to keep the machine code.
        return cast(Function, numba.njit(**options)(function))
