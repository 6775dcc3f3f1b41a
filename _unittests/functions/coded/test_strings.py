import pickle

import numpy as np
import onnxruntime
import pytest
from support.coded import check

import onnx_array as ox

WORDS = np.array(["b", "", "très", "東京", "b", "😀", "nan", "a\0b"])
OTHERS = np.array(["b", "x", "très", "京", "", "😀", "None", "a"])
GAPS = np.array(["b", None, np.nan, "", "東京", "nan", None, "b"], object)
NUMBERS = np.array([2, 0, 1, 1, 0, 2, 2, 1])
LABELS = np.array(["low", "middling", "très haut"])


def assigned(xp, s, t):
    s = s.copy()
    view = s[2:]
    s[s == "b"] = "longer than the rest"
    view[:2] = t[:2]
    return s, view


PROGRAMS = {
    "equality": lambda xp, s, t: (
        s == "b",
        s != "",
        s == t,
        s != t,
        s == s[0],
        np.equal("東京", s),
        s == 0,
        s == None,  # noqa: E711
    ),
    "table": lambda xp, s, t: s[:, None] == np.array(["b", "東京", "nan"]),
    "isin": lambda xp, s, t: (xp.isin(s, ["b", "", "nan"]), xp.isin(s, t, invert=True), xp.isin(s, [])),
    "where": lambda xp, s, t: (
        xp.where(s == "b", t, s),
        xp.where(s == "", "empty", s),
        xp.where(s == t, "=", "≠"),
    ),
    "select": lambda xp, s, t: xp.select([s == "b", t == "x"], ["B", t], "other") == "B",
    "indexing": lambda xp, s, t: (s[::-1], s[s != "b"], s[1:][[0, 2]], s[3], s[:, None].T, xp.roll(s, 1)),
    "joining": lambda xp, s, t: (
        xp.concatenate([s, t, ["z"], s]),
        xp.stack([s, t], axis=1),
        xp.append(s, "z"),
    ),
    "assignment": assigned,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_strings_of_any_script(name):
    paths = ("eager", "jit", "symbolic") + ("exported",) * (
        name != "assignment"
    )  # a model's strings have no width
    check(PROGRAMS[name], WORDS, OTHERS, paths=paths)


@pytest.mark.parametrize("name", PROGRAMS)
def test_missing_values(name):
    check(PROGRAMS[name], GAPS, GAPS[::-1], paths=("eager", "jit", "exported"))


@pytest.mark.parametrize("name", ["table", "isin", "where", "joining"])
def test_no_strings(name):
    check(PROGRAMS[name], WORDS[:0], OTHERS[:0], paths=("eager", "jit", "exported"))


def test_the_functions_that_move_elements():
    def program(xp, s):
        rows = s.reshape(2, 4)
        return (
            (
                rows.ravel(),
                rows.flatten(),
                rows.copy(),
                xp.flip(rows),
                xp.rot90(rows),
                xp.swapaxes(rows, 0, 1),
            ),
            (
                xp.repeat(s, 2),
                xp.tile(s, 2),
                xp.take(s, [1]),
                xp.delete(s, 0),
                xp.split(s, 2),
                rows.diagonal(),
            ),
            (xp.vstack([s, s]), xp.hstack([s, s]), xp.column_stack([s, s]), xp.expand_dims(s, 0).squeeze()),
            (xp.broadcast_to(s, (2, 8)), xp.atleast_2d(s), xp.compress(s == "b", s), xp.full(2, "x")),
        )

    check(program, WORDS, paths=("eager", "jit"))


def test_string_dtype():
    words = np.array(["b", None, "", "東京"], np.dtypes.StringDType(na_object=None))
    check(lambda xp, s: (s == "b", s[::-1], xp.where(s == "", s[0], s)), words, paths=("eager", "jit"))


def test_lookup_in_both_directions():
    def there_and_back(xp, numbers):
        words = xp.asarray(LABELS)[numbers]
        return words, (words[:, None] == LABELS).argmax(1), xp.searchsorted(LABELS, words), words == "low"

    check(there_and_back, NUMBERS)


def test_order_and_addition():
    def program(xp, s, t):
        return s < t, s >= "b", xp.sort(s), *xp.unique(s, return_inverse=True), s + "-" + t

    check(program, WORDS[:-1], OTHERS[:-1])


def test_the_strings_of_inlined_models():
    label = ox.load_model(ox.export(lambda i: ox.asarray(LABELS)[i], ox.Spec(("n",), np.int64)))
    is_low = ox.load_model(ox.export(lambda s: s == "low", ox.Spec(("n",), str)))
    check(
        lambda xp, i: (is_low(label(i)[::-1]), xp.where(i > 0, label(i), "")),
        NUMBERS,
        paths=("jit", "exported"),
    )


def test_strings_as_the_state_of_branches_and_loops():
    def program(xp, s, t):
        chosen = ox.cond((s == "b").any(), lambda: s[::-1], lambda: s)
        return ox.fori_loop(0, 3, lambda i, state: xp.where(state == t[i], "", xp.roll(state, 1)), chosen)

    check(program, WORDS, OTHERS, paths=("jit", "exported"))


def test_any_runtime_reads_and_writes_missing_values_by_their_markers():
    model = ox.export(lambda s: (s != s, s[::-1]), ox.Spec(("n",), str))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    is_nan, reverse = session.run(None, {"s": np.array(["nan", "\uffffnan", "\uffffNone"], object)})
    assert is_nan.tolist() == [False, True, False]
    assert reverse.tolist() == ["\uffffNone", "\uffffnan", "nan"]


def test_an_eager_tensor_prints_and_pickles():
    words = pickle.loads(pickle.dumps(ox.asarray(["a", "bc"])))
    assert repr(words) == "StringTensor(['a', 'bc'], dtype=<U2)"
    assert (words.tolist(), str(words[1]), "a" in words) == (["a", "bc"], "bc", True)


def _write(s):
    s[0] = "x"


@pytest.mark.parametrize(
    ("function", "argument", "error", "message"),
    [
        (np.exp, WORDS, TypeError, "exp is not supported here on a tensor of <U4"),
        (lambda s: s + 1, WORDS, TypeError, "add is not supported"),
        (lambda s: s, np.array(["a", 1], object), TypeError, "holds int objects is not supported"),
        (lambda s: s, np.array(["\uffffnan"]), ValueError, "kept to stand for a missing value"),
        (lambda s: s, np.array(["\ud800"]), ValueError, "lone surrogate"),
        (np.sort, GAPS, TypeError, "cannot order a missing string"),
        (lambda s: s + "x", GAPS, TypeError, "cannot add a missing string"),
        (lambda s: f"{s[0]}", WORDS, ox.TracingError, "has none yet"),
        (lambda s: s[1], GAPS, TypeError, "cannot take out a missing string"),
        (_write, WORDS, ox.TracingError, "write into a copy"),
    ],
)
def test_refusals(function, argument, error, message):
    with pytest.raises(error, match=f"{message}.*test_strings.py"):
        ox.jit(function)(argument)
