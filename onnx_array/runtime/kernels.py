"""Loading the code of kernels into this process."""

from __future__ import annotations

import collections
import weakref

from ..codegen.kernel_code import HostCallback, KernelCode, NativeCode, callee_name
from . import linker, shim
from .host_callbacks import callback_kernel
from .symbols import imports_of

_RECENT_KERNELS = 128

# Repeated steps, and functions that share a piece, compile it once.
_alive: weakref.WeakValueDictionary[NativeCode, shim.Kernel] = weakref.WeakValueDictionary()
_recent: collections.deque[shim.Kernel] = collections.deque(maxlen=_RECENT_KERNELS)


def load_kernel(code: KernelCode) -> shim.Kernel:
    if isinstance(code, HostCallback):
        return callback_kernel(code)
    kernel = _alive.get(code)
    if kernel is None:
        kernel = _alive[code] = _compiled(code)
        _recent.append(kernel)
    return kernel


def _compiled(code: NativeCode) -> shim.Kernel:
    callees = [load_kernel(callee) for callee in code.callees]
    imports = {
        callee_name(index, function): address
        for index, callee in enumerate(callees)
        for function, address in callee.addresses.items()
    }
    imports |= imports_of(code.text)
    library, (plan, run) = linker.compile_functions(code.text, ("plan", "run"), imports)
    functions = shim.PlanFunction(plan), shim.RunFunction(run)
    return shim.Kernel(code.inputs, code.outputs, *functions, code.grain, owner=(library, callees))
