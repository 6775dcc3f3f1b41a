"""`custom_op`: an operator of the user's own, from array code or from a compiled library."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import onnx
from onnx import helper

from ...codegen.fused import DOMAIN
from ...errors import located
from ...frontend import trees
from ...graph import primitives as p
from ...graph.node import Node
from ...introspection import signature_of
from ...runtime.importing import Libraries, library_paths
from ...tensors import Tensor
from ...tensors.eager import is_array
from ...tensors.numbers import plain
from ...tensors.promotion import WEAK_TYPES, result_dtype, to_node
from ...tensors.scope import current_scope
from ..jit import pickling
from ..jit.function import JitFunction
from .bodies import record_body
from .inference import Inferred
from .inlining import record
from .operator_schemas import attribute
from .operators import fragment_in, node_model
from .rules import Rule

_KINDS = {"b": "INT", "i": "INT", "u": "INT", "f": "FLOAT", "U": "STRING", "S": "STRING"}
_ANNOTATIONS = {"bool": False, "int": 0, "float": 0.0, "str": ""}


class CustomOperator:
    """What `custom_op` makes of a function. As a context manager, it is registered only inside the block."""

    def __init__(
        self,
        function: Callable[..., Any],
        operator: p.OperatorName,
        infer: Callable[..., Any] | None,
        libraries: Sequence[str],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__ = function
        self.domain, self.name, self.version = self._operator = operator
        self._infer, self._libraries = infer, libraries
        self._signature = signature_of(function)
        self._settings = {k: x for k, x in self._signature.parameters.items() if _is_attribute(x)}
        self._rule = infer and Rule(operator, infer, {k: x.default for k, x in self._settings.items()})
        if self._rule:
            self._rule.declare(self._protos({k: _example(x) for k, x in self._settings.items()}))

        def apply(inputs: Any, attributes: Any) -> Any:
            return self._record(inputs, attributes)

        apply.__wrapped__ = function  # type: ignore[attr-defined]
        self._eagerly = JitFunction(apply, static_argnames="attributes")
        self.register()

    def register(self) -> None:
        """Let `onnx.shape_inference` ask the rule, in place of an earlier one for this name."""
        if self._rule:
            self._rule.register()

    def unregister(self) -> None:
        """Remove the operator from onnx's registry. It can still be called."""
        if self._rule:
            self._rule.unregister()

    def __enter__(self) -> Self:
        self.register()
        return self

    def __exit__(self, *exception: object) -> None:
        self.unregister()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise located(TypeError(f"{self._operator}: {error}")) from None
        bound.apply_defaults()
        attributes = {name: _fixed(bound.arguments[name]) for name in self._settings}
        inputs = {name: value for name, value in bound.arguments.items() if name not in attributes}
        if current_scope() is not None:
            return self._record(inputs, attributes)
        return self._eagerly(
            {k: np.asarray(x) if type(x) is list else x for k, x in inputs.items()}, attributes
        )

    def _record(self, inputs: Mapping[str, Any], attributes: Mapping[str, Any]) -> Any:
        arguments = self._signature.bind_partial()
        operands: dict[str, Node] = {}
        first = next((x for x in trees.flattened(inputs)[0] if is_array(x)), None)

        def node_of(value: Any) -> Node:
            is_weak = type(value) in WEAK_TYPES and first is not None
            return to_node(value, result_dtype(first, value) if is_weak else None)

        for name, formal in self._signature.parameters.items():
            if name in attributes or inputs[name] is None:
                arguments.arguments[name] = attributes.get(name)
            elif formal.kind is formal.VAR_POSITIONAL:
                arguments.arguments[name] = nodes = tuple(map(node_of, inputs[name]))
                operands |= {f"{name}.{at}": node for at, node in enumerate(nodes)}
            else:
                arguments.arguments[name] = operands[name] = node_of(inputs[name])
        if any(node.dtype.kind == "c" for node in operands.values()):
            raise located(TypeError(f"{self._operator} cannot take complex numbers, as ONNX has none"))
        protos = self._protos(attributes)
        claimed = None
        if self._rule:
            self._rule.declare(protos)
            claimed = self._rule([node.type for node in operands.values()], attributes)
        if self._libraries:
            assert claimed is not None
            return self._record_kernel(operands, protos, claimed)
        return record_body(self.__wrapped__, arguments, list(operands), self._operator, protos, claimed)

    def _protos(self, attributes: Mapping[str, Any]) -> dict[str, onnx.AttributeProto]:
        return {
            name: attribute(name, self._kind_of(name, value), value)
            for name, value in attributes.items()
            if value is not None
        }

    def _kind_of(self, name: str, value: Any) -> str:
        """A whole number is a float too, if the parameter's default or annotation is one."""
        example = _example(self._settings[name])
        if isinstance(value, np.ndarray) or isinstance(example, np.ndarray):
            return "TENSOR"
        array, usual = np.asarray(value), np.asarray(example)
        if array.dtype.kind not in _KINDS or array.ndim > 1:
            wanted = "a number, a string, a list of those, or an array"
            raise located(
                TypeError(f"the attribute {name!r} of {self._operator} must be {wanted}, not {value!r}")
            )
        is_float = usual.size and usual.dtype.kind == "f" and array.dtype.kind in "iu"
        return ("FLOAT" if is_float else _KINDS[array.dtype.kind] if array.size else "INT") + "S" * array.ndim

    def _record_kernel(
        self, operands: Mapping[str, Node], attributes: Mapping[str, Any], claimed: Sequence[Inferred]
    ) -> Any:
        outputs = [f"{self.name.lower()}.{index}" for index in range(len(claimed))]
        node = helper.make_node(self.name, list(operands), outputs, domain=self.domain)
        node.attribute.extend(attributes.values())
        fragment = fragment_in(node_model(node, dict.fromkeys(operands, onnx.TypeProto()), self.version))
        scope = current_scope()
        # In a file the rule is the operator's definition; here a wrong one must not corrupt a result.
        proved = (
            claimed if scope and scope.root.is_exporting else [Inferred(dtype, None) for dtype, _ in claimed]
        )
        labels = [f"output {index} of {self._operator}" for index in range(len(claimed))]
        results = record(fragment, operands, self._libraries, proved, claimed, labels)
        return results[0] if len(results) == 1 else tuple(results)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle by name where a plain function would be, and else by parts."""
        module, name = self.__module__, getattr(self, "__qualname__", "")
        is_by_value = pickling.is_by_value(sys._getframe(1))
        if pickling.named(module, name) is self and not (is_by_value and module == "__main__"):
            return name
        function, infer = (
            f if is_by_value or f is None else pickling.Packed(f) for f in (self.__wrapped__, self._infer)
        )
        return CustomOperator, (function, self._operator, infer, self._libraries)

    def __repr__(self) -> str:
        return f"<custom operator {self._operator}{self._signature}>"


def _is_attribute(formal: inspect.Parameter) -> bool:
    return formal.kind is formal.KEYWORD_ONLY or _example(formal) is not None


def _example(formal: inspect.Parameter) -> Any:
    """Return a value of the kind that a parameter's annotation or default shows it to take, or None."""
    annotation = getattr(formal.annotation, "__name__", None) or str(formal.annotation)
    return _ANNOTATIONS.get(annotation, None if formal.default is formal.empty else formal.default)


def _fixed(value: Any) -> Any:
    """Return an attribute's value, which a trace must know."""
    if isinstance(value, list | tuple):
        return tuple(map(_fixed, value))
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return np.asarray(value) if value.ndim else np.asarray(value).item()
    return plain(value)


def custom_op(
    domain: str,
    name: str,
    *,
    infer: Callable[..., Any] | None = None,
    library: Libraries = (),
    version: int = 1,
) -> Callable[[Callable[..., Any]], CustomOperator]:
    """Make the decorated function an ONNX operator.

    Its parameters are the inputs, but those that are keyword-only, that have a default other than None,
    or that are annotated as bool, int, float or str are attributes.

    infer
        Takes a `(dtype, shape)` for each input, and any of the attributes by keyword. Returns a
        `(dtype, shape)`, or a list with one for each output. It is registered with onnx at once.
    library
        The path of a custom-operator library with the kernel. The function's body is then never run, and
        `infer` is needed. Without it the body is array code, which is exported as an ONNX function.
    version
        That of the domain.
    """
    if not all(isinstance(text, str) and text for text in (domain, name)):
        raise located(
            TypeError("custom_op needs a domain and a name, as in @ox.custom_op('my.domain', 'Scale')")
        )
    if domain in ("ai.onnx", DOMAIN):
        raise located(ValueError(f"the domain {domain!r} is reserved; choose one of your own"))
    if type(version) is not int or version < 1:
        raise located(ValueError(f"version must be a positive int, not {version!r}"))
    if infer is not None and not callable(infer):
        raise located(TypeError(f"infer must be a function, not {type(infer).__name__}"))
    libraries = library_paths(library)
    if libraries and infer is None:
        raise located(TypeError("an operator from a library needs `infer`, to tell the types of its outputs"))

    def define(function: Callable[..., Any]) -> CustomOperator:
        if not callable(function):
            raise located(TypeError(f"custom_op decorates a function, not {type(function).__name__}"))
        if any(x.kind is x.VAR_KEYWORD for x in signature_of(function).parameters.values()):
            raise located(
                TypeError(f"the attributes of {name} must each have a name, so it cannot take **keywords")
            )
        return CustomOperator(function, p.OperatorName(domain, name, version), infer, libraries)

    return define
