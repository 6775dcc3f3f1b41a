"""Keep the API reference complete: list the array functions, and warn of a public name that has no entry."""

import importlib
import inspect
import textwrap

from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from onnx_array import functions

MODULES = ("onnx_array", "onnx_array.fft", "onnx_array.linalg", "onnx_array.profiling", "onnx_array.special")


def signature(function):
    """Return the parameters without their annotations, which say what the tracer converts."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([_bare(parameter) for parameter in parameters])


class _Text(str):
    __repr__ = str.__str__


def _bare(parameter):
    default = parameter.default
    if default is not parameter.empty and repr(default).startswith("<"):
        default = _Text(getattr(default, "__name__", "..."))
    return parameter.replace(annotation=parameter.empty, default=default)


def entry(name, value):
    if inspect.isclass(value):
        head = f".. py:{'exception' if issubclass(value, Exception) else 'class'}:: {name}"
    elif callable(value):
        head = f".. py:function:: {name}{signature(value)}"
    else:
        head = f".. py:data:: {name}"
    text = inspect.getdoc(value) or ""
    if not value.__module__.startswith("onnx_array"):
        text = f"The same object as `{value.__module__}.{value.__name__}`."
    elif not text:
        logging.getLogger(__name__).warning("%s has no docstring", name)
    return f"{head}\n\n{textwrap.indent(text, '   ')}\n\n"


class ArrayFunctions(SphinxDirective):
    """`.. array-functions:: module` describes each of that module's array functions."""

    required_arguments = 1

    def run(self):
        (name,) = self.arguments
        module = importlib.import_module(name)
        names = functions.__all__ if name == "onnx_array" else module.__all__
        entries = "".join(entry(each, getattr(module, each)) for each in sorted(names, key=str.lower))
        return self.parse_text_to_nodes(f".. py:currentmodule:: {name}\n\n{entries}")


def warn_of_missing_names(app, env):
    described = env.domains["py"].objects
    for module in MODULES:
        for name in importlib.import_module(module).__all__:
            if f"{module}.{name}" not in described:
                logging.getLogger(__name__).warning("%s.%s is not in the API reference", module, name)


def setup(app):
    app.add_directive("array-functions", ArrayFunctions)
    app.connect("env-check-consistency", warn_of_missing_names)
    return {"parallel_read_safe": True}
