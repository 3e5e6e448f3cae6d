"""The one way in which this package compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic

from sc_topo._logging import log

Function = TypeVar("Function", bound=Callable[..., Any])
#: Part of the cached files' names. pip leaves those of an earlier release behind, and numba would
#: fail on reading them if a type had been renamed since.
RELEASE = "0.3.0"
REORDER = {"reassoc", "contract", "nsz"}


def _compile(function: Function, **options: Any) -> Function:
    function.__qualname__ += "_" + RELEASE.replace(".", "_")
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # Numba caches beside the source or else in the user's folder, and raises if it can do neither.
    with suppress(RuntimeError, AttributeError):
        compiled.enable_caching()
    return cast("Function", compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache the result on disk."""
    return _compile(function)


def lean_kernel(function: Function) -> Function:
    """Like `kernel`, for code that allocates nothing, and free to reorder sums.

    Without numba's runtime, no call counts references to its arrays, which saves a fifth of the
    time in loops over vertices.
    """
    return _compile(function, _nrt=False, fastmath=REORDER)


def inner_kernel(function: Function) -> Function:
    """Like `lean_kernel`, for code that only other kernels call.

    Python cannot call it, which saves compiling that way in.
    """
    return _compile(function, _nrt=False, fastmath=REORDER, no_cpython_wrapper=True)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums so that they vectorise."""
    return _compile(function, fastmath=REORDER)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """In a kernel, have the processor start to load `array[index]`, which may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(array, index), generate


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when a kernel is not in the cache."""

    shown = False

    def on_start(self, started: Any) -> None:
        # This hears every library's compiles, and generated functions have no module.
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith("sc_topo"):
            self.shown = True
            log.warning(
                "sc_topo is compiling its kernels. This takes some seconds, once per installation."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
