"""What Python has gained or changed since 3.11. The programs are text, as 3.11 cannot parse them all."""

import linecache
import sys

import numpy as np
import pytest
from support.python_programs import assert_equal

import onnx_array as ox
from onnx_array.frontend import hooks

HEAD = """
import collections, copy, dataclasses, functools, heapq, itertools, math, operator, pathlib, typing
import numpy as np

W = [1.0, 2.0, 3.0]
"""

PROGRAMS = {
    (3, 11): {
        "methods of imports": """
def f(x, a):
    u, v = x, a
    return np.add(u, v) if x.sum() > 4 else np.subtract(v, u) * math.sqrt(W[0])
""",
        "comprehensions keep their variables": """
def f(x, a):
    w = x
    if x.sum() > 4:
        pairs = {w: [w * v for v in W] for w in range(3)}
        w = w + pairs[2][0] + max({w for w in W})
    late = [lambda: w for w in W]
    return w, late[0](), [(k := w * x) for w in W], k
""",
        "comprehensions in comprehensions": """
def f(x, a):
    w = x
    for _ in range(2):
        rows = [(k := {w: (w and w + 1, (lambda w: w)(w=a)) for w in range(w)}) and w for w in range(1, 3)]
        w = w * rows[1] + k[1][0] * k[1][1] * W[0]
    return w, {w: eval("w") for w in range(2)}
""",
        "exec assigns no variable": """
def f(x, a):
    y = x
    exec("y = 5")
    locals()["y"] = 6
    return eval("y * a * W[0]")
""",
        "sum of constants": """
def f(x, a):
    big = [1e100, W[0], 3, -1e100, 0.1]
    return x * sum(v for v in big), sum([*big, x]), sum(v for v in [math.inf, 1.0]), sum(0.1 for _ in W * 9)
""",
        "sum of arguments": """
def f(x, a):
    return x * sum([1e100, a, -1e100]), np.zeros(int(sum([a, 1e100, W[0], -1e100])))
""",
        "sum of values": """
def f(x, a):
    terms = np.concatenate([x * 1e100, x * W[0], x * -1e100])
    return sum(float(terms[i]) for i in range(len(terms))), sum([1e100, float(x[0]), -1e100])
""",
        "long sum of values": """
def f(x, a):
    terms = np.concatenate([[1e100], np.ones(500) * x[0] * W[0], [-1e100]])
    return sum(float(term) for term in terms), sum(float(term) for term in terms * np.inf if term > 0)
""",
        "annotations": """
def f(x, a):
    kind = float
    def inner(v: kind, w: W[0] = 2) -> kind:
        return v * w * W[0]
    @dataclasses.dataclass
    class Point:
        u: kind
        v: kind = a
    return inner(Point(x).u) + Point(x).v, inner.__annotations__["v"] is float
""",
    },
    (3, 12): {
        "type parameters": """
def f[T: np.ndarray, *Ts, **P](x: T, a: float = 1.0) -> T:
    type Pair[U] = tuple[U, T]
    def twice[V](v: V, by=W[0]) -> V:
        return v * by if x.sum() > 4 else v
    for _ in range(2):
        class Box[S](collections.UserList[S]):
            def first[R](self) -> S:
                return typing.cast(S, super().__getitem__(0))
        x = Box([twice(x)]).first()
    return typing.cast(T, x), T.__name__, Pair.__name__, twice.__qualname__
""",
        "method of a generic class": """
class Scale[T]:
    __by = 2
    def apply[U](self, x: T, a: U):
        return x * self.__by * W[0] if x.sum() > 4 else -x
def f(x, a):
    return Scale[int]().apply(x, a)
""",
        "nested f-strings": """
def f(x, a):
    return x, f"{f"{W[0]:{"6"}.{len(W)}f}"!r}"
""",
        "batched": """
def f(x, a):
    return [sum(pair) for pair in itertools.batched([x, *W], 2)], list(itertools.batched(W, len(x)))
""",
        "sumprod": """
def f(x, a):
    return math.sumprod(W, [x, x * 2, a]), math.sumprod(W, W), math.sumprod(x, x), len(x).is_integer()
""",
    },
    (3, 13): {
        "defaults of type parameters": """
def f[T = float](x: T, a):
    return x * W[0]
""",
        "replace": """
@dataclasses.dataclass(frozen=True)
class State:
    u: object
    v: object
Pair = collections.namedtuple("Pair", "u v")
def f(x, a):
    return copy.replace(State(x, a), v=x * W[0]).v, copy.replace(Pair(x, a), u=x + 1).u
""",
        "eval with keywords": """
def f(x, a):
    return eval("y * W[0]", locals={"y": x}), eval("y", globals={"y": x + 1})
""",
        "fma": """
def f(x, a):
    return x * math.fma(a, W[0], 0.1)
""",
    },
    (3, 14): {
        "deferred annotations": """
def f(x: Missing, a: Missing) -> Missing:
    def inner(v: Missing) -> Missing:
        return v * W[0]
    class Holder:
        if x.ndim:
            value: Missing = inner(x)
    return Holder.value
""",
        "template strings": """
def f(x, a):
    y = -x
    if x.sum() > 4:
        y = x * W[0]
    template = t"{y} and {a!r:>{len(x)}} {W[0]=}"
    first, second, third = template.interpolations
    return first.value * template.values[1] + third.value, second.format_spec, template.strings
""",
        "except without brackets": """
def f(x, a):
    try:
        return x * W[7]
    except KeyError, IndexError:
        return x * W[0]
""",
        "partial": """
class Model:
    scaled = functools.partial(lambda by, self, x: x * by * W[0], 3)
less = functools.partial(operator.sub, functools.Placeholder, 2)
def f(x, a):
    return less(x), Model().scaled(x), functools.partial(np.subtract, functools.Placeholder, x)(a)
""",
        "new keywords and functions": """
def f(x, a):
    heap = list(W)
    heapq.heapify_max(heap)
    total = functools.reduce(operator.add, map(operator.mul, W, [x, x, a], strict=True), initial=x)
    return total * heapq.heappop_max(heap), operator.is_none(x)
""",
    },
}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=name, marks=pytest.mark.skipif(sys.version_info < since, reason="newer Python"))
        for since, programs in PROGRAMS.items()
        for name, text in programs.items()
    ],
)
def test_it_has_pythons_meaning(text, monkeypatch):
    text = HEAD + text
    monkeypatch.setitem(linecache.cache, "<newer>", (0, None, text.splitlines(True), "<newer>"))
    exec(compile(text, "<newer>", "exec"), space := {"__name__": "__main__"})
    jitted = ox.jit(plain := space["f"])
    assert hooks.has_source(plain)
    for step in range(3):
        space["W"][0] += step == 2
        arguments = np.array([1.0, 2.0]) + step, 1.5 + step
        assert_equal(jitted(*arguments), plain(*arguments))
