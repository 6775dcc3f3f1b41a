"""A loaded model inside `jit` and `export`."""

import dataclasses

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.small_models import (
    assert_on_every_path,
    assert_same,
    floats,
    loaded,
    operators,
    parsed,
    run,
    shapes,
)

import onnx_array as ox

DOUBLE = "g (float[n, 3] x) => (float[n, 3] y) { two = Constant<value = float {2}>() y = Mul(x, two) }"
ROWS = ox.Spec(("rows", 3), np.float32)
X = floats(4, 3)
GLOBAL = loaded(DOUBLE)


def layer(weight):
    model = parsed("g (float[n, k] x) => (float[n, k] y) { t = MatMul(x, w) y = Tanh(t) }")
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    return ox.load_model(model)


def test_the_steps_become_one_graph():
    def steps(x):
        return GLOBAL(x - 1).clip(0, None)

    model = assert_on_every_path(steps, X, expected=(2 * (X - 1)).clip(0), specs=[ROWS])
    assert operators(model) == ["Sub", "Mul", "Relu", "Abs"] and shapes(model.graph.output) == [["rows", 3]]
    assert {node.doc_string.partition(":")[0] for node in model.graph.node} == {"test_inlining.py"}
    jitted = ox.jit(steps)
    jitted(X)
    assert "Mul" in operators(jitted.get_onnx()) and "Mul" in operators(jitted.get_optimized_onnx())


def test_clashing_names_and_shared_weights():
    first, again, other = layer(floats(20, 20)), layer(floats(20, 20)), layer(-floats(20, 20) / 3)

    def steps(w, t):
        y = other(first(first(w))) + again(t)
        return {"y": y, "x": -y}

    model = assert_on_every_path(lambda w, t: tuple(steps(w, t).values()), floats(2, 20), -floats(2, 20))
    assert sorted(t.name for t in model.graph.initializer if t.dims == [20, 20]) == ["w_2", "w_3"]
    assert [y.name for y in ox.export(steps, floats(2, 20), floats(2, 20)).graph.output] == ["y", "x"]


def test_an_export_is_the_same_every_time():
    exports = [ox.export(lambda x: layer(floats(3, 3))(x), ROWS) for _ in range(2)]
    assert exports[0].SerializeToString() == exports[1].SerializeToString()


def test_however_the_function_reaches_the_model():
    @dataclasses.dataclass
    class Holder:
        model: ox.Model

        def apply(self, x):
            return self.model(x)

    holder, parts = Holder(loaded(DOUBLE)), {"a": [loaded(DOUBLE)]}
    for function in (GLOBAL, holder.apply, lambda x: parts["a"][0](x), lambda x, model=GLOBAL: model(x=x)):
        assert_on_every_path(function, X, expected=2 * X)
    given, method = ox.jit(lambda model, x: model(x)), ox.jit(holder.apply)
    assert_same([given(GLOBAL, X), method(X)], [2 * X, 2 * X])
    holder.model = layer(np.eye(3, dtype="f4"))
    assert_same([given(holder.model, X), method(X)], [np.tanh(X), np.tanh(X)])
    assert_same(run(ox.export(lambda model, x: model(x), GLOBAL, X), X), [2 * X])


def test_subgraphs_with_shadowed_names_and_their_own_initializers():
    model = loaded("""g (float[n] x, int64 count) => (float[n] y, float[k, n] steps) {
        go = Constant<value = bool {1}>()
        y, steps = Loop(count, go, x) <body = b (int64 i, bool on, float[n] v)
            => (bool more, float[n] w, float[n] seen) <int64 one = {1}> {
            more = Identity(on) seen = Identity(v) is_late = Greater(i, one)
            w = If(is_late) <then_branch = t () => (float[n] z) { z = Add(v, x) },
                             else_branch = e () => (float[n] z) <float three = {3}> { z = Mul(v, three) }>
        }>
        z = Neg(x)
    }""")
    assert_on_every_path(lambda x, z, n: (*model(x, n), *model(z, n + 1)), floats(3), floats(5), np.array(3))


FUNCTIONS = """g (float[n] x) => (float[n] y) { t = local.Scale<factor = 5.0>(x) y = local.Twice(t) }
<domain: "local", opset_import: ["": OPSET]>
Scale <factor: float = FACTOR> (x) => (y) { t = Constant<value_float: float = @factor>() y = Mul(x, t) }
<domain: "local", opset_import: ["": OPSET, "local": 1]>
Twice (x) => (y) { t = local.Scale(x) u = ReduceMax<AXES keepdims = 1>(t) y = Add(u, t) }"""


def test_local_functions_with_one_name_and_different_bodies():
    old, new = (
        loaded(
            FUNCTIONS.replace("OPSET", str(opset)).replace("FACTOR", factor).replace("AXES", axes),
            opset,
            local=1,
        )
        for opset, factor, axes in ((13, "2.0", "axes = [0],"), (21, "3.0", ""))
    )
    x = floats(4)
    expected = 10 * (x + x.max()), 15 * (x + x.max())
    assert_on_every_path(lambda x: (old(x), new(x)), x, expected=expected)


def test_models_that_cannot_be_inlined_say_why():
    recursive = """g (float[n] x) => (float[n] y) { y = local.F(x) }
        <domain: "local", opset_import: ["local": 1]> F (x) => (y) { y = local.F(x) }"""
    with pytest.raises(ValueError, match="'F' calls itself"):
        ox.jit(loaded(recursive, local=1))(floats(2))
    with pytest.raises(ValueError, match="defines the value 'absent'"):
        ox.jit(loaded("g (float[n] x) => (float[n] y) { y = Add(x, absent) }"))(floats(2))
    with pytest.raises(TypeError, match=r"only arrays of numbers.*list of"):
        ox.jit(loaded("g (float[n] x, seq(float[n]) s) => (float[n] y) { y = Neg(x) }"))(floats(1), [])


def test_unsorted_nodes_sparse_weights_and_outputs_that_no_node_makes():
    proto = parsed("""g (float[3] x) => (float[3] y, float[3] x, float[1] c) <float[1] c = {7}> {
        y = Neg(t) t = Add(x, w) }""")
    values = numpy_helper.from_array(np.float32([4]), "w")
    proto.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([1])), [3])
    )
    x = floats(3)
    assert_on_every_path(ox.load_model(proto), x, expected=(-x - np.float32([0, 4, 0]), x, np.float32([7])))


def test_other_domains():
    model = loaded(
        """g (float[n, 3] x) => (float[n, 3] y) {
        t = com.microsoft.QuickGelu(x) y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(t) }""",
        13,
        com_microsoft=1,
        ai_onnx_ml=1,
    )
    coded = loaded(
        """g (int64[n] x) => (float[n] y) {
        y = ai.onnx.ml.LabelEncoder<keys_int64s = [0, 2], values_floats = [5.0, 6.0]>(x) }""",
        ai_onnx_ml=4,
    )
    exported = assert_on_every_path(lambda x: coded(model(x).argmax(1)), X, specs=[ROWS])
    assert {(x.domain, x.version) for x in exported.opset_import} == {
        ("", 21),
        ("ai.onnx.ml", 4),
        ("com.microsoft", 1),
    }


def test_outputs_that_are_no_arrays_raise_only_if_they_are_used():
    model = loaded(
        """g (float[n, 3] x) => (int64[n] label, seq(map(int64, float)) odds) {
        label = ArgMax<axis = 1, keepdims = 0>(x)
        odds = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1, 2]>(x) }""",
        ai_onnx_ml=1,
    )
    assert_on_every_path(lambda x: model(x).label + 1, X)
    for use in (model, lambda x: model(x).odds[0], lambda x: np.exp(model(x).odds)):
        for way in (lambda f: ox.jit(f)(X), lambda f: ox.export(f, X)):
            with pytest.raises(ox.TracingError, match=r"output 'odds'.*cannot be used while tracing"):
                way(use)


def test_sizes_that_depend_on_values():
    model = loaded("""g (float[n, m] x) => (float[k] y) {
        at = NonZero(x) rows = Transpose(at) y = GatherND(x, rows) }""")

    def steps(x):
        y = model(x.clip(0, None))
        return y - y.mean(), np.arange(y.shape[0])

    jitted = ox.jit(steps)
    for x in (floats(3, 4), -floats(3, 4), floats(5, 6)):
        assert_same(jitted(x), (x[x > 0] - x[x > 0].mean(), np.arange((x > 0).sum())))
    assert_on_every_path(steps, X)


@pytest.mark.parametrize("declared", ["float[n]", "float[4]", "float[n, 1]", "float[]"])
@pytest.mark.parametrize(
    "nodes", ["y = Concat<axis = 0>(x, x)", "zero = Sub(x, x) keep = Greater(x, zero) y = Compress(x, keep)"]
)
def test_a_declaration_that_can_be_seen_to_be_wrong_is_ignored(declared, nodes):
    model = loaded(f"g (float[n] x) => ({declared} y) {{ {nodes} }}")
    x = np.float32([1, -2, 3, 4])
    y = np.concatenate([x, x]) if "Concat" in nodes else x[x > 0]
    assert_on_every_path(lambda x: model(x) / model(x).shape[0], x, expected=y / len(y))


@pytest.mark.parametrize("declared", ["n", "4"])
@pytest.mark.parametrize("use", [lambda y: y, lambda y: y + 1, lambda y: np.ones(y.shape)])
def test_any_other_wrong_declaration_fails_loudly(declared, use):
    model = loaded(f"""g (float[n] x, int64[1] end) => (float[{declared}] y) <int64[1] start = {{0}}> {{
        y = Slice(x, start, end) }}""")

    def steps(x, end):
        return use(model(x, end))

    x, right, wrong = floats(4), np.array([4]), np.array([1])
    exported = assert_on_every_path(steps, x, right)
    for dynamic in (False, True):
        with pytest.raises(ValueError, match=r"axis 0 of the output 'y'.*is declared"):
            ox.jit(steps, dynamic=dynamic)(x, wrong)
    for model_file in (exported, ox.export(steps, x, right)):
        with pytest.raises(Exception, match="is declared"):
            run(model_file, x, wrong)


def test_a_declaration_that_holds_only_for_even_sizes():
    model = loaded("""g (float[1, 1, n] x) => (float[1, 1, n] y) <float[3] twice = {1, 1, 2}> {
        half = MaxPool<kernel_shape = [2], strides = [2]>(x) y = Resize(half, "", twice) }""")
    jitted, exported = ox.jit(model, dynamic=True), ox.export(model, ox.Spec((1, 1, "n"), np.float32))
    for x in (floats(1, 1, 8), floats(1, 1, 7)):
        assert_same([jitted(x), *run(exported, x)], [model(x)] * 2)


def test_a_rank_that_nothing_declares():
    model = loaded("""g (float[n, m] x, bool flat) => (float[] y) {
        y = If(flat) <then_branch = a () => (float[] z) <int64[1] all = {-1}> { z = Reshape(x, all) },
                      else_branch = b () => (float[] z) { z = Neg(x) }> }""")
    jitted = ox.jit(lambda x, flat: model(x, flat) + 1)
    assert_same(jitted(X, np.array(True)), X.ravel() + 1)
    with pytest.raises(ValueError, match="the output 'y'"):
        jitted(X[:, :1], np.array(False))


def test_a_branch_that_suits_only_other_sizes():
    """PyTorch exports `squeeze(1)` like this."""
    model = loaded("""g (float[n, m] x) => (float[n] y) <int64[1] one = {1}> {
        width = Shape<start = 1>(x) is_one = Equal(width, one)
        y = If(is_one) <then_branch = a () => (float[n] z) <int64[1] axis = {1}> { z = Squeeze(x, axis) },
                        else_branch = b () => (float[n] z) { z = ReduceMax<keepdims = 0>(x, one) }> }""")
    for x in (X, X[:, :1].copy()):
        assert_same(ox.jit(lambda x: model(x) + 1)(x), x.max(1) + 1)
        assert_same(run(ox.export(lambda x: model(x) + 1, x), x), [x.max(1) + 1])


def test_a_size_that_a_rule_of_onnx_reads_as_zero():
    model = loaded(
        """g (float[a, b, c] x) => (float[a, b, c] y) {
        y = Attention<q_num_heads = 2, kv_num_heads = 2>(x, x, x) }""",
        23,
    )
    assert_on_every_path(lambda x: (model(x), np.ones(model(x).shape)), floats(2, 3, 4))


def test_a_fixed_input_size_is_checked_by_an_export():
    model = ox.export(GLOBAL, ox.Spec(("n", "m"), np.float32))
    with pytest.raises(Exception, match=r"expects float32\[n, 3\]"):
        run(model, floats(2, 1))


def test_inside_branches_and_loops():
    step = layer(floats(3, 3))
    opaque = loaded("""g (float[n, 3] x) => (float[n, 3] y) <int64 count = {2}, bool go = {1}> {
        y = Loop(count, go, x) <body = b (int64 i, bool on, float[n, 3] v) => (bool more, float[n, 3] w) {
            more = Identity(on) w = Add(v, v) }> }""")

    def steps(x):
        chosen = ox.cond(x.sum() > 0, opaque, step, x)
        _, rows = ox.scan(lambda h, row: (step(h + row), opaque(h)), x[:1], x)
        grown = ox.while_loop(lambda v: abs(v).max() < 100, opaque, x)
        return chosen, rows, grown, ox.fori_loop(0, 3, lambda _, v: step(v), x)

    for x in (X, -X):
        assert_on_every_path(steps, x, specs=[ROWS])


def test_float16_and_bool_at_the_boundaries():
    model = loaded(
        "g (float16[n] x, bool[n] b) => (float16[n] y, int32[n] z) { y = Add(x, x) z = Cast<to = 6>(b) }"
    )
    plus = loaded("g (float16[n] x, float16[n] y) => (float16[n] z) { z = Add(x, y) }")

    def steps(x, b):
        y, z = model(x + 1, b)
        return y - 4096, z, plus(x, np.ones_like(x)) - x, plus(plus(x, np.ones_like(x)), -x), plus(x + 1, -x)

    x = np.float16([2048, 3])
    expected = (x + 1) * 2 - 4096, np.int32([1, 0]), *[np.float16([0, 1])] * 3
    assert_same(ox.jit(steps)(x, np.uint8([2, 0]).view(bool)), expected)
    assert_on_every_path(steps, x, np.array([True, False]), expected=expected)
    with ox.config(fusion=False):
        assert_on_every_path(steps, x, np.array([True, False]), expected=expected)


def test_a_transposed_operand_of_a_product_with_a_vector():
    """onnxruntime's default optimisers would merge the two, and get another answer."""
    model = loaded("g (float[n, 2] x) => (float[n] y) <float[2] v = {1, 0}> { y = MatMul(x, v) }")
    for x in (np.float32([[1, 2], [3, 4]]), np.float64([[1, 2], [3, 4]])):
        assert_on_every_path(lambda x: model(x.T.astype(np.float32)), x, expected=np.float32([1, 2]))


def test_running_statistics_overwrite_neither_an_argument_nor_a_weight():
    model = loaded("""g (float[n, 2] x, float[2] mean) => (float[n, 2] y, float[2] a, float[2] b)
        <float[2] w = {1, 2}, float[2] var = {3, 4}> {
        y, a, b = BatchNormalization<training_mode = 1>(x, w, w, mean, var) }""")
    x, mean, jitted = floats(4, 2), np.float32([1, 2]), ox.jit(model)
    expected = run(model.get_onnx(), x, mean)
    assert_same([jitted(x, mean), jitted(x, mean), mean], [expected, expected, np.float32([1, 2])])


def test_weights_of_four_bits():
    proto = parsed("g (float scale) => (float[2000] y) { y = DequantizeLinear(w, scale) }")
    proto.graph.initializer.append(
        helper.make_tensor("w", onnx.TensorProto.INT4, [2000], np.arange(2000) % 7)
    )
    assert_on_every_path(
        ox.load_model(proto), np.array(2, "f4"), expected=np.arange(2000, dtype="f4") % 7 * 2
    )


def test_two_draws_of_a_random_model_differ():
    noise = loaded("g (float[n] x) => (float[n] y) { y = RandomNormalLike(x) }")
    assert ox.jit(lambda x: noise(x) - noise(x))(floats(50)).std() > 0.5
