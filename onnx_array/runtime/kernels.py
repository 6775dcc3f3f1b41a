"""Loading the code of kernels into this process."""

from __future__ import annotations

import collections
import weakref

from ..codegen.kernel_code import HostCallback, KernelCode, NativeCode, callee_name
from . import linker
from .host_callbacks import callback_kernel
from .shim import Kernel, PlanFunction, RunFunction
from .symbols import imports_of

_RECENT_KERNELS = 128

# Equal kernels are compiled once, whichever functions they belong to.
_alive: weakref.WeakValueDictionary[NativeCode, Kernel] = weakref.WeakValueDictionary()
_recent: collections.deque[Kernel] = collections.deque(maxlen=_RECENT_KERNELS)


def load_kernel(code: KernelCode) -> Kernel:
    if isinstance(code, HostCallback):
        return callback_kernel(code)
    kernel = _alive.get(code)
    if kernel is None:
        kernel = _alive[code] = _compiled(code)
        _recent.append(kernel)
    return kernel


def _compiled(code: NativeCode) -> Kernel:
    callees = [load_kernel(callee) for callee in code.callees]
    imports = imports_of(code.text) | {callee_name(index): x.run_address for index, x in enumerate(callees)}
    library, (plan, run) = linker.compile_functions(code.text, ("plan", "run"), imports)
    functions = PlanFunction(plan), RunFunction(run)
    return Kernel(code.inputs, code.outputs, *functions, code.grain, owner=(library, callees))
