"""`einsum` and `einsum_path` against NumPy."""

import numpy as np
import pytest
from support.paths import check

import onnx_array as ox


def integers(*shapes, dtype="f8"):
    """Small whole numbers, whose sums of products are exact in any order."""
    rng = np.random.default_rng(0)
    return [rng.integers(1, 6, shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("Ba, aA", [(2, 3), (3, 4)]),
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("iii,j->ji", [(3, 3, 3), (2,)]),
        ("ij->", [(2, 3)]),
        (",i", [(), (3,)]),
        ("i,i", [(4,), (4,)]),
        ("ij,ij->i", [(2, 1), (2, 4)]),
        ("ij,jk->ik", [(2, 1), (3, 4)]),
        ("...i,...i", [(2, 1, 3), (4, 3)]),
        ("a...b,b...->...a", [(2, 5, 3), (3, 4, 1)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ab,cd->da", [(2, 3), (4, 5)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("i,ij,ik,i->kj", [(2,), (2, 3), (2, 4), (2,)]),
        ("ab,bc,cd,de,ef,fg,gh,hi,ij,ja", [(2, 2)] * 10),
    ],
)
def test_subscripts(subscripts, shapes):
    check(lambda xp, *operands: xp.einsum(subscripts, *operands), *integers(*shapes), ulps=0)


def test_random_equations():
    rng = np.random.default_rng(1)
    for _ in range(150):
        lengths = dict(zip("abcdE", rng.integers(1, 4, 5)))
        terms = ["".join(rng.choice(list(lengths), rng.integers(0, 4))) for _ in range(rng.integers(1, 5))]
        output = [label for label in rng.permutation(sorted(set("".join(terms)))) if rng.random() < 0.5]
        subscripts = ",".join(terms) + ("->" + "".join(output) if rng.random() < 0.7 else "")
        shapes = [
            [lengths[label] if rng.random() < 0.8 or t.count(label) > 1 else 1 for label in t] for t in terms
        ]
        operands = integers(*shapes, dtype="i8")
        expected = np.einsum(subscripts, *operands)
        np.testing.assert_array_equal(ox.einsum(subscripts, *operands), expected, subscripts, strict=True)


@pytest.mark.parametrize("dtypes", ["? ?", "i1 i1", "u1 i1", "f2 f2", "i4 f4", "c8 f8"])
def test_dtypes(dtypes):
    a, b = (x.astype(dtype) for x, dtype in zip(integers((3, 40), (40, 2)), dtypes.split()))

    def f(xp, a, b):
        return xp.einsum("ij,jk", a, b), xp.einsum("ij->i", a), xp.einsum("ij,ij->j", a, a)

    check(f, a, b, paths=("eager", "onnx"), ulps=0)


def test_sublists_and_keywords():
    def f(xp, a, b):
        out = xp.zeros((2, 4))
        xp.einsum("ij,jk", a * 20, b, out=out)
        return [
            out,
            xp.einsum(a, [30, 1], b, [1, 2]),
            xp.einsum(a, [..., 1], b, [1, 0], [0, ...]),
            xp.einsum("ij,jk", a, b, dtype="f4"),
            xp.einsum("ij->", a * 1.5, dtype="i4", casting="unsafe"),
            *(xp.einsum("ij,jk,lk", a, b, b, optimize=how) for how in (True, "greedy", "optimal")),
            xp.einsum("ij,jk,lk", a, b, b, optimize=["einsum_path", (0, 2), (0, 1)]),
        ]

    check(f, *integers((2, 3), (3, 4), dtype="i1"), ulps=0)


def test_a_product_with_zero_is_positive():
    check(lambda xp, a, b: xp.einsum("i,j", a, b), np.array([-1.0, 2]), np.zeros(3), ulps=0)


def test_views_write_through():
    def f(xp, a):
        a = a.copy()
        xp.einsum("iji->ij", a)[...] = -1
        xp.einsum("ijk->kji", a)[0] += 5
        return a

    check(f, *integers((3, 2, 3)), ulps=0)


def test_order_avoids_large_intermediates():
    v = np.ones(10**6)  # the first two operands would make 10**12 elements
    assert float(np.einsum("i,j,i,j", *[ox.asarray(v)] * 4)) == 1e12


def test_path_is_as_good_as_numpys_and_serves_it():
    operands = integers((2, 30), (30, 40), (40, 3), (3, 50))
    path, report = ox.einsum_path("ab,bc,cd,de", *operands)
    assert path == np.einsum_path("ab,bc,cd,de", *operands, optimize="optimal")[0]
    assert len(report.splitlines()) == len(path)


@pytest.mark.parametrize(
    "arguments",
    [
        *((s, np.ones((2, 3))) for s in ("i", "ijk", "ii", "ij,j", "ij->k", "ij->ii", "i1", "..i", "...->")),
        ("i,i", np.ones(2), np.ones(3)),
        ("i->i->i", np.ones(2)),
        (np.ones(2), [52]),
        ("i",),
    ],
)
def test_bad_subscripts(arguments):
    for xp in (np, ox):
        with pytest.raises(ValueError):
            xp.einsum(*arguments)


def test_refusals():
    with pytest.raises(TypeError, match="safe"):
        ox.einsum("i->", np.ones(2), dtype="f4")
    with pytest.raises(NotImplementedError, match="memory limit"):
        ox.einsum("i,i", np.ones(2), np.ones(2), optimize=("greedy", 100))
    with pytest.raises(ValueError, match="order"):
        ox.einsum("i,j", np.ones(2), np.ones(2), order="X")
