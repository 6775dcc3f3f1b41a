"""The functions that users call: their signatures, what they do at awkward points, and their errors."""

import dataclasses
import functools
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from support.derivatives import run_unfused
from support.paths import PATHS, assert_same, run_model

import onnx_array as ox
from onnx_array.tracing.jit.cache import SignatureCache

X = np.array([0.5, -1.0, 2.0])
A = np.arange(6.0).reshape(2, 3) / 5


def energy(x):
    return np.sum(np.sin(x) * x)


def force(x):
    return np.cos(x) * x + np.sin(x)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_gradient_has_the_type_of_its_argument(path, dtype):
    x = X.astype(dtype)
    assert_same(PATHS[path](ox.value_and_grad(energy), x), (energy(x), force(x)), scaled=True)


def test_any_order_of_a_function_of_a_python_number():
    derivative = lambda x: x**5 / 2  # noqa: E731
    for expected in 40.0, 80.0, 120.0, 120.0, 60.0, 0.0:
        derivative = ox.grad(derivative)
        assert derivative(2.0) == pytest.approx(expected)


class Pair(NamedTuple):
    scale: float
    shift: np.ndarray


@dataclasses.dataclass
class Layer:
    weights: np.ndarray
    name: str
    bias: None = None


def test_containers_argnums_and_aux():
    def loss(model, x, steps, *, power):
        hidden = model["layer"].weights @ x * model["pair"].scale + model["pair"].shift
        return (hidden**power).sum() * steps, {"hidden": hidden, "label": "text"}

    model = {"layer": Layer(A, "first"), "pair": Pair(2.0, np.ones(2))}
    (value, aux), (of_x, of_model) = ox.value_and_grad(loss, (1, -3), has_aux=True)(model, X, 3, power=2)
    hidden = 2 * A @ X + 1
    assert_same((value, aux["hidden"], of_x), (3 * hidden @ hidden, hidden, 12 * hidden @ A))
    assert_same(of_model["layer"].weights, 12 * np.outer(hidden, X))
    assert_same(of_model["pair"], Pair(6 * hidden @ A @ X, 6 * hidden))
    assert (aux["label"], of_model["layer"].name, type(of_model["pair"])) == ("text", "first", Pair)


def test_arguments_that_are_one_array_or_unused_or_integers():
    gradients = ox.jit(lambda x: ox.grad(lambda a, b, c: a @ b**2, (0, 1, 2))(x, x, x))(X)
    assert_same(gradients, (X**2, 2 * X**2, np.zeros(3)), ulps=1)
    of_x, of_index = ox.grad(lambda pair: pair[0][pair[1]], allow_int=True)((X, 1))
    assert of_index is None and of_x.tolist() == [0, 1, 0]


def test_an_inner_derivative_keeps_apart_from_an_outer_one():
    assert ox.grad(lambda x: x * ox.grad(lambda y: x + y)(x))(1.0) == 1
    assert ox.grad(lambda x: x * ox.jvp(lambda y: x * y, (x,), (1.0,))[1])(3.0) == 6


def several(tree, y):
    return {"a": tree[0] @ y**2, "b": (tree[1] * y.sum() * tree[0][0, 1],)}


@pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])
def test_jacobians_are_nested_as_in_jax(name):
    jax = pytest.importorskip("jax")
    args = [A.astype("f4"), np.float32(1.5)], X.astype("f4")
    for argnums in [(1, 0)] if name == "hessian" else [1, (1, 0)]:
        expected, structure = jax.tree.flatten(jax.jit(getattr(jax, name)(several, argnums))(*args))
        with ox.config(fusion=False):
            got = getattr(ox, name)(several, argnums)(*args)
        assert_same(structure.flatten_up_to(got), expected, scaled=True)


def test_complex_numbers_follow_jax():
    z = np.array([1 + 2j, -0.5j])
    assert_same(ox.grad(lambda z: (abs(z) ** 2).sum())(z), 2 * z.conj())
    assert_same(ox.grad(lambda z: np.sin(z).sum(), holomorphic=True)(z), np.cos(z))
    assert_same(ox.jacfwd(lambda x: np.exp(1j * x))(X), np.diag(1j * np.exp(1j * X)))


@pytest.mark.parametrize("wrap", [lambda function: function, ox.jit])
def test_vjp_and_jvp(wrap):
    def function(x, y):
        return (A @ x * y, {"sum": x.sum()}), x[0]

    def both(x):
        value, pull_back, aux = ox.vjp(function, x, 2.0, has_aux=True)
        pushed = ox.jvp(function, (x, 2.0), (x, 1.0), has_aux=True)[1]
        x *= 0
        return (
            value[0],
            aux,
            pull_back((np.ones(2), {"sum": 1.0})),
            pull_back((np.ones(2), None))[0],
            pushed[0],
        )

    expected = 2 * A @ X, X[0], (2 * A.sum(0) + 1, (A @ X).sum()), 2 * A.sum(0), 3 * A @ X
    assert_same(wrap(both)(X.copy()), expected)


def test_a_jacobian_exports_with_named_sizes():
    model = ox.export(lambda x: (ox.hessian(energy)(x), ox.jacrev(np.cumsum)(x)), ox.Spec(("n",), "f8"))
    assert [d.dim_param for d in model.graph.output[0].type.tensor_type.shape.dim] == ["n", "n"]
    for x in X, X[:1]:
        assert_same(
            run_model(model, x), (np.diag(2 * np.cos(x) - x * np.sin(x)), np.tri(len(x))), scaled=True
        )


def log_of_positives(x):
    x[x > 0] = np.log(x[x > 0])
    return x.sum()


def without_the_diagonal(x):
    distances = np.sqrt((x[:, None] - x) ** 2)
    np.fill_diagonal(distances, np.inf)
    return (1 / distances).sum()


@pytest.mark.parametrize("path", ["jit", "onnx_symbolic"])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (log_of_positives, [1, 1, 0.25]),
        (lambda x: np.where(x > 0, np.sqrt(x), 0).sum(), [0, 0, 0.25]),
        (lambda x: np.log(x)[2], [0, 0, 0.25]),
        (lambda x: ox.cond(x[0] > 0, lambda: np.log(x).sum(), lambda: x[2]), [0, 0, 1]),
        (without_the_diagonal, [2.08, -1.875, -0.205]),
        (lambda x: abs(x).sum(), [-1, 0, 1]),
        (lambda x: np.maximum(x, 0).sum(), [0, 0.5, 1]),
        (lambda x: np.clip(x, -1, 4).sum(), [0.5, 1, 0.5]),
        (lambda x: (x * [-4, 1, 1]).max(), [-2, 0, 0.5]),
        (lambda x: np.sort(x * [-4, 1, 1])[-1], [0, 0, 1]),
        (lambda x: np.linalg.norm(x - [-1, 0, 4]), [0, 0, 0]),
        (lambda x: (np.floor(x) + np.sign(x) + x.astype(int) + x**0).sum(), [0, 0, 0]),
        (lambda x: np.sqrt(x[1:]).sum(), [0, np.inf, 0.25]),
    ],
)
def test_masks_ties_and_kinks(function, expected, path):
    x = np.array([-1.0, 0.0, 4.0])
    assert_same(PATHS[path](ox.grad(function), x), np.array(expected, float))


def test_masked_second_derivatives_have_no_nan():
    assert_same(ox.hessian(log_of_positives)(np.array([-1.0, 0.0, 4.0])), np.diag([0, 0, -1 / 16]))


def test_arguments_stay_as_they_were():
    def function(x, scratch):
        scratch += x
        return log_of_positives(x) + scratch.sum()

    x, scratch = X.copy(), np.zeros(3)
    assert_same(ox.grad(function)(x, scratch), np.array([3, 2, 1.5]))
    assert_same((x, scratch), (X, np.zeros(3)))


def test_stop_gradient():
    assert_same(ox.grad(lambda x: x @ ox.stop_gradient({"x": x})["x"])(X), X)
    assert_same(ox.jacfwd(ox.vmap(lambda x: x * ox.stop_gradient(x)))(X), np.diag(X))
    assert_same(ox.stop_gradient(X), X)


@ox.custom_vjp
def cube(x, unused):
    return np.rint(x**3 * 1e12) / 1e12  # which has no slope of its own


cube.defvjp(lambda x, unused: (cube(x, unused), x), lambda x, g: (3 * x**2 * g, None))


def test_custom_vjp_composes_with_everything():
    def in_a_loop(x):
        return ox.fori_loop(0, len(x), lambda i, total: total + cube(x[i], 1), 0.0)

    def mapped(x):
        return ox.vmap(cube)(x, unused=x).sum()

    for function in in_a_loop, mapped:
        got = run_unfused(lambda x, f=function: (f(x), ox.grad(f)(x), ox.jacfwd(f)(x), ox.hessian(f)(x)), X)
        assert_same(got, ((X**3).sum(), 3 * X**2, 3 * X**2, np.diag(6 * X)))


def test_custom_vjp_with_other_arguments_and_a_closure():
    def function(x, scale):
        @functools.partial(ox.custom_vjp, nondiff_argnums=[0])
        def clipped(limit, x):
            return x * scale

        clipped.defvjp(lambda limit, x: (x * scale, None), lambda limit, _, g: (np.clip(g, -limit, limit),))
        return (clipped(1.5, x) ** 2).sum()

    assert_same(ox.grad(function, (0, 1))(X, 1.0), (np.array([1, -1.5, 1.5]), 2 * X @ X))


def test_writing_it_afresh_does_not_compile_again(monkeypatch):
    compilations, compile_ = [], SignatureCache._compile
    monkeypatch.setattr(SignatureCache, "_compile", lambda *args: compilations.append(1) or compile_(*args))

    def step(w, batch, rate):
        def error(w):
            return ((batch["x"] @ w) ** 2).sum()

        by_closure = ox.grad(lambda w: rate * error(w))(w)
        by_partial = ox.grad(functools.partial(lambda x, w: rate * ((x @ w) ** 2).sum(), batch["x"]))(w)
        return by_closure, by_partial, ox.vmap(ox.grad(energy))(w)

    for k in range(6):
        expected = 2 * (k + 0.5) * k**2 * A.T @ A @ X
        assert_same(step(X, {"x": k * A}, k + 0.5), (expected, expected, force(X)), ulps=16)
        if k == 2:
            compilations.clear()
    assert not compilations


def test_a_transformed_function_is_like_the_function():
    class Well:
        @ox.grad
        def slope(x, y):
            return x * y

    gradient = pickle.loads(pickle.dumps(ox.vmap(ox.grad(energy))))
    assert (repr(gradient), gradient.__name__) == ("<vmap of <grad of energy>>", "energy")
    assert [x.name for x in ox.export(gradient, A).graph.input] == ["x"]
    assert ox.jit(Well.slope, static_argnames="y")(1.0, y=3) == 3


@ox.custom_vjp
def wrong(x):
    return x


wrong.defvjp(lambda x: (x, None), lambda _, g: g)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ox.grad(energy)(3), TypeError, "by an integer or a bool, and an argument is int64"),
        (lambda: ox.grad(np.argmax)(X), TypeError, "an integer or a bool, and a result is int64"),
        (lambda: ox.grad(force)(X), TypeError, r"returns a scalar, not an array of shape \(3,\)"),
        (lambda: ox.grad(lambda x: (x, x))(1.0), TypeError, "not a tuple; .*has_aux=True"),
        (lambda: ox.grad(lambda x: None)(1.0), TypeError, "not a NoneType"),
        (lambda: ox.grad(energy, has_aux=True)(X), TypeError, "must return a pair"),
        (lambda: ox.grad(lambda x: x * 1j)(1.0), TypeError, "needs real results, not complex128"),
        (lambda: ox.jacfwd(force)(X * 1j), TypeError, "needs real arguments"),
        (lambda: ox.grad(energy, holomorphic=True)(X), TypeError, "needs complex arguments"),
        (lambda: ox.grad(energy, 1)(X), TypeError, "argnums=1, but was called with 1 positional argument"),
        (lambda: ox.grad(energy, (0, -1))(X), ValueError, "twice"),
        (lambda: ox.grad(energy, "x"), TypeError, "argnums must be an int"),
        (lambda: ox.grad(X), TypeError, "grad needs a function, not ndarray"),
        (lambda: ox.grad(energy)(print), TypeError, "cannot differentiate by a builtin"),
        (lambda: ox.jvp(energy, X, X), TypeError, "as tuples"),
        (lambda: ox.jvp(energy, (X,), (X, X)), TypeError, "the same structure"),
        (lambda: ox.jvp(energy, (X,), (X[:2],)), ValueError, r"float64\(2,\) was given for float64\(3,\)"),
        (lambda: ox.jvp(energy, (1,), (1,)), TypeError, "by an integer"),
        (lambda: ox.vjp(force, X)[1](1.0), ValueError, "the cotangent must have the dtypes and shapes"),
        (lambda: ox.grad(wrong)(1.0), TypeError, "the tuple that the bwd of wrong returns"),
        (lambda: ox.grad(ox.custom_vjp(energy))(X), TypeError, "energy has no derivative yet"),
        (lambda: ox.grad(lambda a: np.linalg.qr(a, "raw")[1][0])(A), TypeError, 'qr.mode="raw"'),
        (lambda: ox.grad(lambda x, i: x[i])(X, np.array(3)), IndexError, "out of bounds"),
    ],
)
def test_errors_name_the_cause_and_the_line(call, error, message):
    with pytest.raises(error, match=rf"{message}.*test_derivatives\.py:\d+"):
        call()


def on_the_host(x):
    return ox.callback(np.sinh, x)


def test_a_host_call_needs_a_custom_vjp_only_where_a_derivative_passes():
    with pytest.raises(TypeError, match=r"differentiate the host call of .*sinh.*test_derivatives\.py:\d+"):
        ox.grad(lambda x: on_the_host(x).sum())(X)
    assert_same(ox.grad(lambda x: x @ on_the_host(ox.stop_gradient(x)))(X), np.sinh(X))
    smooth = ox.custom_vjp(on_the_host)
    smooth.defvjp(lambda x: (smooth(x), x), lambda x, g: (g * np.cosh(x),))
    assert_same(ox.grad(lambda x: smooth(x).sum())(X), np.cosh(X))
