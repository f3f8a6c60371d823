"""Loops that run as plain Python, or compiled by Numba once the process asks for that.

A device may not have Numba, and importing it costs more time and memory than a short job takes. So a
`kernel` is plain until `accelerate` is called, which servers, training and other long jobs do once.
"""

import functools
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_accelerated = False
_unregistered_helpers: list[Callable[..., Any]] = []


def accelerate(enabled: bool = True) -> bool:
    """Compile kernels from now on, each at its first call. Returns False if Numba is not installed."""
    global _accelerated
    if enabled:
        try:
            import numba  # noqa: F401
        except ImportError:
            enabled = False
    _accelerated = enabled
    return enabled


def accelerated() -> bool:
    """Whether kernels run compiled."""
    return _accelerated


def sequence(array: Any) -> Any:
    """A flat array for a kernel that reads it item by item: plain Python reads a list much faster."""
    return array if _accelerated else array.tolist()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`, which stays as it is for everyone else.

    Keep it in the file of its kernels: Numba's cache notices changes to that file alone.
    """
    _unregistered_helpers.append(function)
    return function


class kernel(Generic[P, R]):
    """Decorates a function over arrays and numbers that is both valid Python and valid Numba.

    Compiled kernels release the GIL and keep IEEE arithmetic, so both forms give the same results as
    long as integers stay within 64 bits.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.plain = function
        functools.update_wrapper(self, function)

    @functools.cached_property
    def compiled(self) -> Callable[P, R]:
        import numba.extending

        for function in list(_unregistered_helpers):
            numba.extending.register_jitable(error_model="numpy")(function)
        _unregistered_helpers.clear()
        return numba.njit(cache=True, nogil=True, error_model="numpy")(self.plain)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self.compiled if _accelerated else self.plain)(*args, **kwargs)
