"""`print`, logging and warnings, which must not happen for a branch that a run does not take."""

from __future__ import annotations

import logging
import sys
import warnings
from typing import Any

from ...graph import primitives as p
from ...tensors import JitTensor
from ...tensors.scope import current_scope
from ..semantics import exposure, text
from ..syntax.conversion import is_block
from ..tracer import Tracer
from .registry import adapts

_LEVELS = {name: getattr(logging, name.upper()) for name in ("debug", "info", "warning", "error", "critical")}


def is_silenced(tracer: Tracer, function: Any) -> bool:
    """Whether to leave out a call that reports something. If it is needed, its branch cannot be recorded."""
    if not tracer.decisions.speculation:
        return False
    if tracer.is_for_a_model:  # which shows nothing on any path
        return True
    logger, level = (
        getattr(function, "__self__", logging.root),
        _LEVELS.get(getattr(function, "__name__", "")),
    )
    if level and isinstance(logger, logging.Logger):
        is_enabled = exposure.read_again(
            tracer, logging.Logger.isEnabledFor, [logger, level], "a logger's level"
        )
        if not is_enabled:
            return True
    tracer.require_certain("prints or logs")
    return False


@adapts(print)
def _print(tracer: Tracer, /, *args: Any, **kwargs: Any) -> None:
    if not is_silenced(tracer, print):
        print(*(text.shown(tracer, arg, []) for arg in args), **kwargs)


@adapts(warnings.warn)
def _warn(
    tracer: Tracer, message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **kwargs: Any
) -> None:
    """A warning on a path that depends on values is given after each run that reaches it."""
    frame = _frame_at(stacklevel)
    space, scope, decisions = frame.f_globals, current_scope(), tracer.decisions
    category = type(message) if isinstance(message, Warning) else category or UserWarning
    place = (
        frame.f_code.co_filename,
        frame.f_lineno,
        space.get("__name__"),
        space.setdefault("__warningregistry__", {}),
    )
    arguments = tracer.taints.forgiven(message), category, *place
    if not (decisions.choices or (scope is not None and scope.depth)):
        warnings.warn_explicit(*arguments)
    elif not tracer.is_for_a_model:
        unreached = tracer.outside.inputs.in_root(JitTensor(p.constant(False)))
        is_reached, _ = decisions.warnings.setdefault(
            (str(message), category, *place[:2]), (unreached, arguments)
        )
        is_reached._write(JitTensor(p.constant(True)))


def _frame_at(level: int) -> Any:
    """Count frames as Python would without ours, and without those of a function's own blocks."""
    frame: Any = sys._getframe(1)
    is_inside = False
    while frame.f_back is not None:
        if not frame.f_globals.get("__name__", "").startswith("onnx_array."):
            level -= not is_inside
            if level <= 0:
                break
            is_inside = is_block(frame.f_code)
        frame = frame.f_back
    return frame
