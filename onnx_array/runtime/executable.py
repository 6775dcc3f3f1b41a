"""From a graph to something that runs on arrays."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from ..codegen.fused import DOMAIN
from ..compiler.pipeline import compile_program
from ..compiler.program import Program
from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import BOOL
from ..locks import cached_property
from ..lowering import Faults
from ..reading.protos import copy_of, graphs_in
from . import numpy_loops, shim
from .buffers import Buffers
from .cores import physical_cores
from .devices import Array, DeviceArray, as_pairs, from_pairs, on_host, with_plain_bools
from .direct import direct_runner
from .kernels import load_kernel
from .off_cpu import check_on_host, with_order_kept
from .options import DEFAULT_TARGET, Target
from .placement import ON_CPU, Placement
from .release import onnxruntime_release
from .session import Session
from .workers import default_threads

_UINT8 = np.dtype("u1")
_LONG = ("int64", "uint64")


def build_executable(
    graph: Graph,
    *,
    fuse: bool,
    threads: int,
    arena: bool = True,
    target: Target = DEFAULT_TARGET,
    placement: Placement = ON_CPU,
    input_names: Sequence[str] = (),
) -> Executable:
    names = list(input_names) or [f"input{index}" for index in range(len(graph.parameters))]
    wants_kernels = fuse or any(node.op is p.routine for node in graph.nested_nodes())
    has_kernels = placement.is_cpu and wants_kernels and shim.is_available()
    program = compile_program(
        graph,
        names,
        dict(target.opsets),
        on_cpu=placement.is_cpu,
        has_kernels=has_kernels,
        fuse=fuse,
        has_numpy_loops=has_kernels and numpy_loops.are_available(),
        has_all_cores=_kernel_threads(threads, placement) >= physical_cores(),
        faults=_faults_of(placement),
    )
    return Executable(program, threads=threads, arena=arena, placement=placement)


def _faults_of(placement: Placement) -> Faults:
    faults = Faults.OLD_RELEASE if onnxruntime_release() < (1, 32) else Faults.NONE
    return faults | Faults.CUDA if placement.device.startswith("cuda") else faults


class Executable:
    """A program in its session. It takes a native-endian array for each input, and returns the outputs."""

    def __init__(
        self, program: Program, *, threads: int, arena: bool = True, placement: Placement = ON_CPU
    ) -> None:
        lowered = program.lowered
        self._names = [value.name for value in lowered.model.graph.input]
        self._takes_bools_as_bytes = program.takes_bools_as_bytes
        self._encoded = [i for i, dtype in enumerate(program.input_dtypes) if dtype.kind in "bc"]
        # onnxruntime also labels int64 as C's `long long`, which NumPy holds equal but not identical.
        self._decoded = [
            (i, dtype)
            for i, dtype in enumerate(program.output_dtypes)
            if dtype.kind == "c" or dtype.name in _LONG
        ]
        kernels = {code: load_kernel(code) for code in lowered.kernels}
        model = copy_of(lowered.model)
        kernel_threads = _kernel_threads(threads, placement)
        _name_kernels(model, list(kernels.values()), kernel_threads)
        if not placement.is_cpu:
            check_on_host(model)
            placement = with_order_kept(model, placement)
        self.session = Session(
            model,
            placement,
            weights=lowered.weights,
            threads=threads if program.needs_session_threads else 1,
            optimise=program.has_foreign_nodes,
            arena=arena,
            interruptible=program.may_run_long,
            libraries=program.libraries,
            kernels=list(kernels.values()),
            failures=lowered.failures,
        )
        has_options = bool(placement.session_options.values)  # an optimiser would void the proof
        self._in_place = () if has_options else program.in_place
        direct = None if has_options else program.direct
        self._directly = direct_runner(direct, len(self._names), kernels, kernel_threads) if direct else None

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        inputs: Any = self._encode(arrays) if self._encoded else arrays
        results = (self._directly and self._directly(inputs)) or self.session.run(
            dict(zip(self._names, inputs))
        )
        return self._decode(results) if self._decoded else results

    def run_with_buffers(
        self,
        arrays: Sequence[Array],
        *,
        out: Mapping[int, Array],
        donated: Collection[int],
        binds: bool,
        on_device: bool,
    ) -> list[Array]:
        """`out` has buffers by their outputs' indices, and `donated` the indices of inputs to reuse."""
        results = self.buffers.run(
            dict(zip(self._names, self._encode(arrays))),
            out={i: as_pairs(array) if array.dtype.kind == "c" else array for i, array in out.items()},
            donated=[self._names[index] for index in donated],
            binds=binds,
            on_device=on_device,
        )
        return self._decode(results)

    def feed(self, arrays: Sequence[Array]) -> dict[str, Any]:
        """Return what the session takes for these arguments, in the host's memory."""
        return dict(zip(self._names, self._encode(list(map(on_host, arrays)))))

    @cached_property
    def buffers(self) -> Buffers:
        pairs = sorted(self._in_place)
        return Buffers(self.session, [(self._names[source], target) for source, target in pairs])

    def _encode(self, arrays: Sequence[Array]) -> list[Array]:
        encoded = list(arrays)
        for index in self._encoded:
            array = arrays[index]
            if array.dtype != BOOL:
                encoded[index] = as_pairs(array)
            elif self._takes_bools_as_bytes:
                encoded[index] = on_host(array).view(_UINT8)
            elif not isinstance(array, DeviceArray):
                encoded[index] = with_plain_bools(array)
        return encoded

    def _decode(self, results: list[Any]) -> list[Any]:
        for index, dtype in self._decoded:
            if dtype.kind == "c":
                results[index] = from_pairs(results[index], dtype)
            elif type(results[index]) is np.ndarray:
                results[index] = results[index].view(dtype)
        return results


def _kernel_threads(threads: int, placement: Placement) -> int:
    asked = int(placement.session_options.values.get("intra_op_num_threads", threads))
    return asked or default_threads() or physical_cores()


def _name_kernels(model: onnx.ModelProto, kernels: Sequence[shim.Kernel], threads: int) -> None:
    """Change the key of each Fused node from an index into `kernels` to that kernel's key in the shim."""
    for graph in graphs_in(model.graph) if kernels else ():
        for node in graph.node:
            if node.domain == DOMAIN:
                (key,) = (attribute for attribute in node.attribute if attribute.name == "key")
                key.i = kernels[key.i].key
                node.attribute.add(name="threads", type=onnx.AttributeProto.INT, i=threads)
