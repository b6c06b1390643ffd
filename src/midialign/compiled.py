"""The one way to compile a kernel."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math flag but the two that would assume infinity and NaN away.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code where a cache can be written."""
    options: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "nogil": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable folder
        return cast(Function, numba.njit(**options)(function))


@cache
def _announce() -> None:
    logging.getLogger("midialign").info("Compiling for this computer. Later runs start faster.")


class _FirstCompile(event.Listener):
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("midialign."):
            _announce()

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _FirstCompile())
