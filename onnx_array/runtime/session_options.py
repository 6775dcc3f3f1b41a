"""A user's choice of session options, which onnxruntime's own class can neither copy nor pickle."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import located

if TYPE_CHECKING:
    import onnxruntime as ort

_ATTRIBUTES = """
    enable_cpu_mem_arena enable_mem_pattern enable_mem_reuse enable_profiling execution_mode execution_order
    graph_optimization_level inter_op_num_threads intra_op_num_threads log_severity_level log_verbosity_level
    logid optimized_model_filepath profile_file_prefix use_deterministic_compute use_per_session_threads
""".split()


@dataclasses.dataclass(frozen=True)
class SessionOptions:
    values: Mapping[str, bool | int | str] = dataclasses.field(default_factory=dict)
    """Attributes, with an enum's member by its name, and config entries, whose names have a dot."""
    given: ort.SessionOptions | None = None
    """The user's own object, which may hold more than can be read from it. It is never changed."""

    @classmethod
    def of(cls, given: Any) -> SessionOptions:
        import onnxruntime as ort

        default = ort.SessionOptions()
        if isinstance(given, ort.SessionOptions):
            if given.has_providers():
                raise located(ValueError("name the providers in `providers`, not in the session options"))
            changed = (name for name in _ATTRIBUTES if getattr(given, name) != getattr(default, name))
            return cls({name: _plain(getattr(given, name)) for name in changed}, given)
        if not isinstance(given, Mapping):
            kind = type(given).__name__
            raise located(TypeError(f"session_options must be a dict or a SessionOptions, not {kind}"))
        options = cls({name: _plain(value) for name, value in given.items()})
        options.apply(default)
        return options

    def apply(self, options: ort.SessionOptions) -> None:
        for name, value in self.values.items():
            if isinstance(name, str) and "." in name:
                options.add_session_config_entry(name, str(int(value) if type(value) is bool else value))
                continue
            if name not in _ATTRIBUTES:
                known = f"{', '.join(_ATTRIBUTES)}, and config entries such as 'session.disable_prepacking'"
                raise located(ValueError(f"unknown session option {name!r}; the options are {known}"))
            kind = type(getattr(options, name))
            members = getattr(kind, "__members__", {})
            try:
                setattr(options, name, members[value] if members else value)
            except (KeyError, TypeError, RuntimeError):
                expected = f"one of {', '.join(members)}" if members else f"of type {kind.__name__}"
                raise located(
                    ValueError(f"session option {name} must be {expected}, not {value!r}")
                ) from None

    def blank(self) -> ort.SessionOptions:
        """Return new options, with the config entries of the user's object if there is one."""
        import onnxruntime as ort

        from .starting import start_session
        from .versions import probe_model

        if self.given is None:
            return ort.SessionOptions()
        # Only a session hands out a copy of its options.
        return start_session(probe_model(), self.given).get_session_options()

    def storable(self) -> dict[str, bool | int | str]:
        if self.given is not None:
            warnings.warn(
                "only the attributes of an onnxruntime.SessionOptions can be stored, not its config entries "
                "or libraries; pass session_options as a dict",
                stacklevel=2,
            )
        return dict(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return SessionOptions, (self.storable(),)


def _plain(value: Any) -> Any:
    return value.name if hasattr(type(value), "__members__") else value
