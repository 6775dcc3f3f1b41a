"""`load_model`: an existing ONNX model, as a function."""

from __future__ import annotations

import html
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import onnx

from ... import settings
from ...errors import located
from ...frontend import trees
from ...locks import cached_property
from ...lowering.checks import failures_in
from ...lowering.fragments import Fragment, fragment_of
from ...reading.protos import every, normal_domain
from ...runtime import files, workers
from ...runtime.buffers import Buffers
from ...runtime.devices import DeviceArray, on_host
from ...runtime.importing import ImportedModel, Libraries, Source, import_model, library_paths
from ...runtime.narrow import carrier_of, is_narrow, with_carriers
from ...runtime.session import Session
from ...runtime.versions import with_known_versions
from ...tensors import Tensor
from ...tensors.scope import current_scope
from ..destinations import can_be_donated, destinations, leaves_like, retire, stored
from ..placed import Placed, RunOptions
from .inlining import inline
from .ports import Port, Ports, delivered, type_text
from .table_ports import TablePorts

_LEFT = 'style="text-align: left"'


class _Running(NamedTuple):
    threads: int
    session: Session
    buffers: Buffers


class Model(Placed):
    """An ONNX model that is called like a function. `load_model` makes one."""

    def __init__(self, source: Source, *, libraries: Libraries = (), **options: Unpack[RunOptions]) -> None:
        try:
            content = import_model(source)
        except (OSError, TypeError, ValueError) as error:
            raise located(error) from None
        name = Path(source).stem if isinstance(source, str | os.PathLike) else content.outline.graph.name
        self._set_up(content, name or "model", library_paths(libraries), uuid.uuid4().hex, options)

    def _set_up(
        self, content: ImportedModel, name: str, libraries: Sequence[str], token: str, options: RunOptions
    ) -> None:
        super().__init__(**options)
        self._content, self._libraries, self._token = content, libraries, token
        self._ports = Ports(content.outline)
        self._table_ports = TablePorts(content.outline, self._ports)
        self.__name__, self.__signature__ = name, self._ports.signature()
        if unknown := self._donated.difference(self._ports.by_keyword):
            raise located(
                ValueError(f"donate_argnames has {min(unknown)!r}, but the inputs are {self.input_names}")
            )
        self._running: _Running | None = None

    @property
    def input_names(self) -> list[str]:
        """The inputs, in the order of a call's arguments. Those with a default value are not among them."""
        return [port.name for port in self._ports.inputs]

    @property
    def output_names(self) -> list[str]:
        """The outputs, in the order of a call's results."""
        return [port.name for port in self._ports.outputs]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return the only output, or a named tuple of them. They are tensors if an argument is one.

        A DataFrame gives the inputs that are named after its columns.
        """
        out = None if "out" in self._ports.by_keyword else kwargs.pop("out", None)
        tables = self._table_ports.tables_in(args)
        given = self._table_ports.bind(tables, args, kwargs) if tables else self._ports.bind(args, kwargs)
        if current_scope() is None:
            return self._table_ports.result(tables, self._run(given, out))
        operands = {port.name: port.node(value) for port, value in given.items()}
        results = inline(self._fragment, operands, self.output_names, self._libraries)
        result = self._table_ports.result(tables, self._ports.decoded(results, given))
        return result if out is None else stored(out, result)

    def _run(self, given: Mapping[Port, Any], out: Any) -> Any:
        outputs = self._ports.outputs
        targets = [None] * len(outputs) if out is None else leaves_like(self._structure, out)
        dtypes = [np.dtype(port.dtype or object) for port in outputs]
        into = {} if out is None else destinations(targets, dtypes)
        offered = {self._ports.by_keyword[name] for name in self._donated}
        donated = {port.name: x for port, x in given.items() if port in offered and can_be_donated(x)}
        gives_tensors, buffers = any(isinstance(x, Tensor) for x in given.values()), self._started().buffers
        results = buffers.run(
            _feed(given), out=into, donated=donated, binds=self.use_io_binding, on_device=gives_tensors
        )
        retire(donated.values(), results, into, buffers)
        results = [on_host(y).astype(p.dtype) if is_narrow(p.dtype) else y for p, y in zip(outputs, results)]
        results = self._ports.decoded([delivered(y, gives_tensors) for y in results], given)
        return [y if x is None else x for y, x in zip(results, targets)]

    @cached_property
    def _structure(self) -> trees.Structure:
        return trees.flattened(self._ports.packed(self.output_names))[1]

    @cached_property
    def _fragment(self) -> Fragment:
        outline, weights = self._content
        try:
            return fragment_of(with_known_versions(outline), weights, f"the model {self.__name__!r}")
        except ValueError as error:
            raise located(ValueError(f"the model {self.__name__!r} cannot be inlined: {error}")) from None

    def _started(self) -> _Running:
        threads, running = settings.current().threads, self._running
        if running is None or running.threads != threads:
            key = self._token, repr(self._placement), threads
            session = workers.once_per_worker(key, lambda: self._new_session(threads))
            running = self._running = _Running(threads, session, Buffers(session))
        return running

    def _new_session(self, threads: int) -> Session:
        outline, weights = self._content
        nodes = list(every(onnx.NodeProto, outline))
        return Session(
            with_carriers(with_known_versions(outline), self.input_names),
            self._placement,
            weights=weights,
            threads=threads,
            interruptible=any(node.op_type in ("Loop", "Scan") for node in nodes),
            libraries=self._libraries,
            failures=failures_in([node.name for node in nodes]),
        )

    def _forget_sessions(self) -> None:
        self._running = None

    def _latest_session(self) -> Session:
        return self._started().session

    def _live(self, /, *args: Any, **kwargs: Any) -> tuple[Session, dict[str, Any]]:
        tables = self._table_ports.tables_in(args)
        feed = _feed(
            self._table_ports.bind(tables, args, kwargs) if tables else self._ports.bind(args, kwargs)
        )
        return self._latest_session(), {
            k: on_host(x) if isinstance(x, DeviceArray) else x for k, x in feed.items()
        }

    def _boundary_dtypes(self) -> Iterable[np.dtype]:
        return [port.dtype for port in (*self._ports.inputs, *self._ports.outputs) if port.dtype is not None]

    def get_onnx(self) -> onnx.ModelProto:
        """Return a copy of the model, with all its weights in it."""
        return self._content.whole()

    def save(self, path: str | os.PathLike[str], *, external_data: bool | None = None) -> None:
        """Write the model, atomically. From 1.9 GB on, or with `external_data`, the weights go beside it."""
        outline, weights = self._content
        is_large = files.weight_bytes(outline) > files.LARGEST_INLINE_BYTES
        if is_large and external_data is False:
            raise located(ValueError("an ONNX file holds 2 GB at most; leave external_data on"))
        is_external = is_large or bool(external_data)
        with files.replacing(files.destination(path)) as staged:
            files.write(outline if is_external else self.get_onnx(), staged, is_external, weights)

    def __getstate__(self) -> tuple[Any, ...]:
        outline, weights = self._content
        return (
            outline.SerializeToString(),
            weights,
            self.__name__,
            self._libraries,
            self._token,
            self._options(),
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        outline, weights, *rest = state
        self._set_up(ImportedModel(onnx.ModelProto.FromString(outline), weights), *rest)

    def _summary(self) -> str:
        outline = self._content.outline
        opset = next(
            (entry.version for entry in outline.opset_import if not normal_domain(entry.domain)), None
        )
        count = len(outline.graph.node)
        size = f"{count} node{'s' * (count != 1)}, {files.weight_bytes(outline) / 1e6:.1f} MB"
        return f"{f'opset {opset}, ' if opset else ''}{size}, on {self.device}"

    def __repr__(self) -> str:
        return f"<Model {self.__name__}{self._ports}; {self._summary()}>"

    def _repr_html_(self) -> str:
        ports = self._ports
        sides = {"input": ports.inputs, "input with a default": ports.overridable, "output": ports.outputs}
        rows = (
            "".join(
                f"<td {_LEFT}>{html.escape(cell)}</td>" for cell in (side, port.name, type_text(port.type))
            )
            for side, members in sides.items()
            for port in members
        )
        heading = f"<div><b>{html.escape(self.__name__)}</b>: {self._summary()}</div>"
        return f"{heading}<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _feed(given: Mapping[Port, Any]) -> dict[str, Any]:
    feed = {port.name: port.data(value) for port, value in given.items()}
    for name in (port.name for port in given if is_narrow(port.dtype)):
        feed[carrier_of(name)] = feed.pop(name).astype(np.float32)
    return feed


def load_model(source: Source, /, *, libraries: Libraries = (), **options: Unpack[RunOptions]) -> Model:
    """Return a model as a function of arrays, which is inlined inside `jit` and `export`.

    source
        A path, a ModelProto or the bytes of one. It is read at once, external data included.
    libraries
        The paths of the custom-operator libraries that the model needs.

    The other keywords are those of `jit`: `device`, `providers`, `provider_options`, `session_options`,
    `use_io_binding` and `donate_argnames`.
    """
    return Model(source, libraries=libraries, **options)
