"""Element-wise functions with the calling conventions of NumPy's ufuncs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import settings
from ...errors import UnsupportedTypeError, located
from ...graph import primitives as p
from ...graph import shape_env
from ...graph.graph import Graph
from ...graph.node import BOOL, INT64, Node, parameter
from ...graph.sizes import Symbol
from ...tensors import EagerTensor
from ...tensors.broadcasting import aligned, broadcast_node
from ...tensors.eager import wrap
from ...tensors.host_arrays import supported
from ...tensors.numbers import Dim
from ...tensors.promotion import WEAK_TYPES, to_node
from ...tensors.scope import current_scope
from . import eager
from .definition import USER_ERRORS, Operand, array_function, destination
from .overloads import call_overload
from .ufunc_keywords import read_options, read_signature

_PYTHON_SCALARS = (bool, int, float, complex)


class Ufunc:
    """`build` on nodes, behind the type resolution of the NumPy ufunc `model`."""

    # `ufunc_methods` binds these.
    reduce: Callable[..., Any]
    accumulate: Callable[..., Any]
    reduceat: Callable[..., Any]
    outer: Callable[..., Any]
    at: Callable[..., Any]

    def __init__(self, model: np.ufunc, build: Callable[..., Any]) -> None:
        self.model, self.build = model, build
        self.nin, self.nout, self.identity = model.nin, model.nout, model.identity
        self.__module__, self.__name__ = "onnx_array", model.__name__
        self.__doc__ = f"Element-wise `{model.__name__}`, as in NumPy."
        names = ["x"] if self.nin == 1 else [f"x{number + 1}" for number in range(self.nin)]
        operands = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
        keywords = list(inspect.signature(self._with_options).parameters.values())[1:-1]
        self.__signature__ = inspect.Signature([*operands, *keywords])

    def __repr__(self) -> str:
        return f"<{self.__module__}.{self.__name__}>"

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(self, *operands: Any, **options: Any) -> Any:
        try:
            if options or len(operands) != self.nin:
                return self._with_options(operands, **options)
            if (
                current_scope() is None
                and self.nout == 1
                and (result := self._run_flat(operands)) is not None
            ):
                return result
            return _apply(self, operands)
        except UnsupportedTypeError as refusal:
            return call_overload(self, operands, options, refusal)
        except USER_ERRORS as error:
            located(error)
            raise

    def _with_options(
        self,
        operands: tuple[Any, ...],
        *,
        out: Any = None,
        where: Any = True,
        dtype: Any = None,
        casting: str = "same_kind",
        order: Any = "K",
        subok: bool = True,
        signature: Any = None,
        **others: Any,
    ) -> Any:
        if others:
            raise UnsupportedTypeError(
                f"{self.__name__}() got an unexpected keyword argument {min(others)!r}"
            )
        if out is None and len(operands) > self.nin:
            operands, out = operands[: self.nin], operands[self.nin :]
        outs = (None,) * self.nout if out is None else out if isinstance(out, tuple) else (out,)
        if len(operands) != self.nin or len(outs) != self.nout:
            raise TypeError(f"{self.__name__}() takes {self.nin} operands and gives {self.nout} results")
        if type(where) in (int, float):
            where = bool(where)
        targets = [None if given is None else destination(given) for given in outs]
        order = read_options(order, subok, dtype, signature)
        if signature is not None:
            fixed = read_signature(signature, self.nin, self.nout)
            results = _apply(self, operands, None, casting, fixed)
        elif where is True and dtype is None and casting == "same_kind":
            results = self(*operands)
        else:
            results = _apply(self, operands, None if dtype is None else supported(dtype), casting)
        results = list(results) if self.nout > 1 else [results]
        for index, (given, target, result) in enumerate(zip(outs, targets, results)):
            if target is None:
                result = result if where is True else _masked(result, False, where, result.dtype)
                results[index] = result.copy(order) if order in "CF" else result
                continue
            if not np.can_cast(result.dtype, target.dtype, casting):  # type: ignore[arg-type]
                raise TypeError(
                    f"Cannot cast ufunc {self.__name__!r} output from {result.dtype!r} to {target.dtype!r} "
                    f"with casting rule {casting!r}"
                )
            if result.ndim > target.ndim:
                raise ValueError(
                    f"an output of shape {target.shape} cannot take a result of shape {result.shape}"
                )
            target[...] = result if where is True else _masked(result, target, where, target.dtype)
            results[index] = given
        return tuple(results) if self.nout > 1 else results[0]

    def loop_dtypes(
        self, operands: Sequence[Any], dtype: Any = None, casting: str = "same_kind", signature: Any = None
    ) -> list[np.dtype]:
        """Return the dtypes in which NumPy would compute on these operands."""
        kinds = [WEAK_TYPES.get(type(x)) or x.dtype for x in operands]
        if all(isinstance(kind, type) for kind in kinds):
            kinds = [np.dtype(kind) for kind in kinds]
        given = (*(BOOL if kind is bool else kind for kind in kinds), *[None] * self.nout)
        options: dict[str, Any] = {"casting": casting}
        if dtype is not None or signature is not None:
            options["signature"] = signature or (*[None] * self.nin, *[dtype] * self.nout)
        return [supported(loop) for loop in self.model.resolve_dtypes(given, **options)[: self.nin]]

    def on_operands(self, operands: Sequence[Any], dtypes: Sequence[np.dtype]) -> Any:
        return self.build(*aligned(*map(to_node, operands, dtypes)))

    def keeps_constant(self, position: int, scalar: Any) -> bool:
        """Whether the graph depends on the value of this Python scalar, which so cannot be an input."""
        return False

    def _run_flat(self, operands: tuple[Any, ...]) -> EagerTensor | None:
        """Run a session that serves every shape, or return None if the operands do not suit one."""
        key: list[Any] = [self, settings.current()]
        arrays: list[Any] = []
        shape: tuple[int, ...] = ()
        for position, operand in enumerate(operands):
            kind = type(operand)
            if kind is EagerTensor:
                array = operand._array
                key += array.dtype, array.ndim == 0
                if array.ndim and shape != array.shape:
                    if shape:
                        return self._run_broadcast(operands)
                    shape = array.shape
                arrays.append(array)
            elif kind in _PYTHON_SCALARS:
                key += kind.__name__, repr(operand) if self.keeps_constant(position, operand) else None
                arrays.append(operand)
            else:
                return None
        large = bool(shape) and _count(shape) >= eager.LARGE
        key.append(large)
        program = eager.cached(tuple(key))
        if program is None:
            program = self._compile_flat(operands, large)
            eager.keep(tuple(key), program, large)
        run, dtypes = program
        # Like NumPy, keep Fortran order, which also saves the copies.
        flip = len(shape) > 1 and all(x.flags.fnc for x in arrays if type(x) is np.ndarray and x.ndim)
        for position, array in enumerate(arrays):
            if type(array) is not np.ndarray:
                try:
                    arrays[position] = _scalar_array(array, dtypes[position])
                except OverflowError:
                    return None
            elif array.ndim > 1:
                arrays[position] = (array.T if flip else array).reshape(-1)
        (result,) = run(arrays)
        if len(shape) > 1:
            result = result.reshape(shape[::-1]).T if flip else result.reshape(shape)
        return wrap(result, not shape)

    def _run_broadcast(self, operands: tuple[Any, ...]) -> EagerTensor | None:
        """Spare small operands of different shapes a session of their own."""
        if any(type(operand) is not EagerTensor for operand in operands):
            return None
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        if _count(shape) >= eager.LARGE:
            return None
        return self._run_flat(tuple(wrap(np.broadcast_to(operand._array, shape)) for operand in operands))

    def _compile_flat(self, operands: tuple[Any, ...], large: bool) -> tuple[Any, list[np.dtype]]:
        dtypes, length = self.loop_dtypes(operands), Symbol("n", hint=1 << 20).expr
        parameters, values = [], []
        for position, (operand, dtype) in enumerate(zip(operands, dtypes)):
            if type(operand) is EagerTensor:
                parameters.append(parameter(operand.dtype, (length,) if operand.ndim else ()))
            else:
                parameters.append(parameter(dtype, ()))
            is_constant = type(operand) is not EagerTensor and self.keeps_constant(position, operand)
            values.append(operand if is_constant else parameters[-1])
        with shape_env.recording(shape_env.ShapeEnv()):
            graph = Graph(tuple(parameters), (self.on_operands(values, dtypes),))
        # Always fused, so that the last bits of a result do not depend on the size of the array.
        return eager.compile_eager(graph, large, fuse=True), dtypes


def _count(shape: tuple[int, ...]) -> int:
    return shape[0] if len(shape) == 1 else functools.reduce(int.__mul__, shape)


def _scalar_array(value: Any, dtype: np.dtype) -> np.ndarray:
    if -65504 < abs(value) < 65504:
        return np.array(value, dtype)
    with np.errstate(over="ignore"):
        return np.array(value, dtype)


@array_function
def _apply(
    ufunc: Ufunc,
    operands: Sequence[Operand],
    dtype: Any = None,
    casting: str = "same_kind",
    signature: Any = None,
) -> Any:
    return ufunc.on_operands(operands, ufunc.loop_dtypes(operands, dtype, casting, signature))


@array_function(scalar=False)
def _masked(result: Operand, otherwise: Operand, mask: Operand, dtype: np.dtype) -> Node:
    if to_node(mask).dtype != BOOL:
        raise UnsupportedTypeError(f"where must hold bools, not {to_node(mask).dtype}")
    return p.where(*aligned(to_node(mask), to_node(result, dtype), to_node(otherwise, dtype)))


class Comparison(Ufunc):
    """Compares integers exactly, even where no dtype holds both."""

    def on_operands(self, operands: Sequence[Any], dtypes: Sequence[np.dtype]) -> Node:
        if dtypes[0].kind not in "iu":
            return super().on_operands(operands, dtypes)
        for position, operand in enumerate(operands):
            limits = np.iinfo(dtypes[position])
            if type(operand) is int and not limits.min <= operand <= limits.max:
                answer = self.model(*((operand > 0, 0.5) if position == 0 else (0.5, operand > 0)))
                return broadcast_node(p.constant(answer), to_node(operands[1 - position]).shape)
        if any(type(operand) is Dim for operand in operands):
            dtypes = [d if type(x) is not Dim and d == np.uint64 else INT64 for x, d in zip(operands, dtypes)]
        a, b = aligned(*map(to_node, operands, dtypes))
        if a.dtype == b.dtype:
            return self.build(a, b)
        signed, answer = (a, self.model(-1, 0)) if a.dtype == INT64 else (b, self.model(0, -1))
        return p.where(signed < 0, answer, self.build(p.cast(a, np.uint64), p.cast(b, np.uint64)))
