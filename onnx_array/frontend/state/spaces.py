"""The kinds of place in which Python keeps a value. Globals and most attributes are the items of a dict."""

from __future__ import annotations

from collections import OrderedDict, deque
from typing import Any


class _Missing:
    def __repr__(self) -> str:
        return "<missing>"


MISSING: Any = _Missing()
"""What an empty place holds. Putting it into a place deletes what was there."""

SEQUENCES = (list, tuple, deque)
CONTAINERS = (*SEQUENCES, dict, set, frozenset)


def base_of(container: Any) -> Any:
    """Return the builtin class whose methods reach a container's items, whatever a subclass overrides."""
    return next(kind for kind in (OrderedDict, *CONTAINERS) if issubclass(type(container), kind))


def contents(container: Any) -> list[Any]:
    """Return the items of a container; for a dict, its pairs."""
    base = base_of(container)
    return list(base.items(container) if issubclass(base, dict) else base.__iter__(container))


def fill(container: Any, items: list[Any]) -> None:
    """The inverse of `contents`."""
    base = base_of(container)
    base.clear(container)
    if issubclass(base, dict):
        for key, value in items:
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, items)


def remove_last(sequence: Any, item: Any) -> None:
    """Take back an append. Another thread may have appended since, or taken the item."""
    base = base_of(sequence)
    for position in reversed(range(base.__len__(sequence))):
        if base.__getitem__(sequence, position) is item:
            return base.__delitem__(sequence, position)
    return None


class Space:
    def get(self, owner: Any, key: Any) -> Any:
        raise NotImplementedError

    def put(self, owner: Any, key: Any, value: Any) -> None:
        raise NotImplementedError

    def expression(self, owner: Any, value: Any) -> str | None:
        """Return Python for `get` that is faster than calling it, with `{0}` the owner and `{1}` the key.

        It may raise if the place no longer holds something like `value`.
        """
        return None

    def label(self, owner: str, key: Any) -> str:
        """Name the place for a message, given the name of its owner."""
        return f"{owner}[{key!r}]"


class _Items(Space):
    def get(self, owner: Any, key: Any) -> Any:
        return dict.get(owner, key, MISSING)

    def put(self, owner: Any, key: Any, value: Any) -> None:
        base = base_of(owner)
        base.pop(owner, key, None) if value is MISSING else base.__setitem__(owner, key, value)

    def expression(self, owner: Any, value: Any) -> str | None:
        if type(owner) is not dict:
            return None
        return "{0}.get({1}, MISSING)" if value is MISSING else "{0}[{1}]"

    def label(self, owner: str, key: Any) -> str:
        is_attribute = isinstance(key, str) and (not owner or owner.endswith("."))
        return f"{owner}{key}" if is_attribute else super().label(owner, key)


class _Positions(Space):
    def get(self, owner: Any, key: Any) -> Any:
        base = base_of(owner)
        length = base.__len__(owner)
        return base.__getitem__(owner, key) if -length <= key < length else MISSING

    def put(self, owner: Any, key: Any, value: Any) -> None:
        base_of(owner).__setitem__(owner, key, value)

    def expression(self, owner: Any, value: Any) -> str | None:
        return "{0}[{1}]" if type(owner) in SEQUENCES and value is not MISSING else None


class _Slots(Space):
    """The key is the slot's descriptor."""

    def get(self, owner: Any, key: Any) -> Any:
        try:
            return key.__get__(owner)
        except AttributeError:
            return MISSING

    def put(self, owner: Any, key: Any, value: Any) -> None:
        if value is not MISSING:
            key.__set__(owner, value)
        elif self.get(owner, key) is not MISSING:
            key.__delete__(owner)

    def label(self, owner: str, key: Any) -> str:
        return f"{owner}.{key.__name__}"


class _Cell(Space):
    """The key is None; the cell's own label is the variable's name."""

    def get(self, owner: Any, key: Any) -> Any:
        try:
            return owner.cell_contents
        except ValueError:
            return MISSING

    def put(self, owner: Any, key: Any, value: Any) -> None:
        if value is MISSING:
            del owner.cell_contents
        else:
            owner.cell_contents = value

    def expression(self, owner: Any, value: Any) -> str | None:
        return None if value is MISSING else "{0}.cell_contents"

    def label(self, owner: str, key: Any) -> str:
        return owner


class _Class(Space):
    """What a class itself defines."""

    def get(self, owner: Any, key: Any) -> Any:
        return vars(owner).get(key, MISSING)

    def put(self, owner: Any, key: Any, value: Any) -> None:
        if value is not MISSING:
            type.__setattr__(owner, key, value)
        elif key in vars(owner):
            type.__delattr__(owner, key)

    def expression(self, owner: Any, value: Any) -> str | None:
        return "{0}.__dict__.get({1}, MISSING)"

    def label(self, owner: str, key: Any) -> str:
        return f"{owner}.{key}"


class _Mapping(Space):
    """A mapping whose own methods we run, such as `os.environ`."""

    def get(self, owner: Any, key: Any) -> Any:
        try:
            return owner[key]
        except KeyError:
            return MISSING

    def put(self, owner: Any, key: Any, value: Any) -> None:
        owner.pop(key, None) if value is MISSING else owner.__setitem__(key, value)


class _Context(_Cell):
    """The value of a context variable, without its default."""

    def get(self, owner: Any, key: Any) -> Any:
        return owner.get(MISSING)

    def put(self, owner: Any, key: Any, value: Any) -> None:
        if value is not MISSING:  # only a token can unset it, and a trace has a context of its own
            owner.set(value)

    def expression(self, owner: Any, value: Any) -> str | None:
        return "{0}.get(MISSING)"


ITEMS, POSITIONS, SLOTS, CELL = _Items(), _Positions(), _Slots(), _Cell()
CLASS, MAPPING, CONTEXT = _Class(), _Mapping(), _Context()
