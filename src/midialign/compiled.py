"""The one way to compile a kernel, and to run numerical code."""

import logging
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math flag but the two that would assume infinity and NaN away.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code where a cache can be written."""
    # numba freezes globals into the code, but renews its cache only when the kernel's own file changes.
    function.__qualname__ += f"_{_digest_of_constants(function.__globals__):08x}"
    options: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "nogil": True}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # numba found no writable folder
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Cache(FunctionCache):
    """Before it loads machine code, numba's own cache imports the whole compiler and scipy.linalg.

    That takes a fifth of a short run, and loaded code needs only the runtime.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        target_context.refresh = lambda: None
        try:
            return super().load_overload(sig, target_context)
        finally:
            del target_context.refresh


def _digest_of_constants(names: dict[str, Any]) -> int:
    """Of a module's numbers and tables. A kernel may use those of other modules, but not their kernels."""
    values = [value for name, value in names.items() if name.isupper()]
    plain = [value for value in values if isinstance(value, int | float | tuple | np.generic)]
    arrays = [value.tobytes() for value in values if isinstance(value, np.ndarray)]
    return zlib.crc32(b"".join([repr([plain, sorted(_FAST_MATH)]).encode(), *arrays]))


@contextmanager
def one_thread() -> Iterator[None]:
    """Our matrix products are small, so BLAS threads would burn CPU time and save none."""
    with _LIMITS_LOCK:  # calls from several threads overlap, and the last to end restores the first's limit
        _LIMITS.append(_thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LIMITS_LOCK:
            _LIMITS.pop().restore_original_limits()


_LIMITS: list[Any] = []
_LIMITS_LOCK = threading.Lock()
_thread_pools = cache(ThreadpoolController)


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
