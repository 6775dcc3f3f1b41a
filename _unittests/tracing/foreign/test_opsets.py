"""A converted model must give what onnxruntime gives for the original."""

import numpy as np
import onnx
import pytest
from support.small_models import assert_same, floats, loaded, operators, parsed, run
from support.versions import has

import onnx_array as ox
from onnx_array.runtime.versions import newest_opset

X = floats(2, 4, 5, 6)
CONSTANTS = """<
    float[4] up = {1, 1, 1.7, 2}, float[4] down = {1, 1, 0.6, 0.7}, float[4] mixed = {1, 1, 0.6, 1.5},
    float[0] none = {}, int64[4] sizes = {2, 4, 3, 9}, float[4] four = {1, 2, 3, 4}, float[2] two = {2, 3},
    int64[1] one = {1}, int64[1] three = {3}, int64[2] parts = {1, 3},
    int64[1,1,1,2] at = {1, 0}, float[1,1,1,2] new = {8, 9}, float[1,4] box = {0, 1, 3, 4},
    float[2,1,2,2] grid = {0.1, 0.3, -0.5, 0.7, 0.2, 0.9, -1, 0}>"""
SCAN = "b (float[6] s, float[6] r) => (float[6] t, float[6] u) { t = Add(s, r) u = Mul(t, r) }"
CASES = [
    *((opset, f"y = {op}{axis}(x)") for op in ("Softmax", "LogSoftmax", "Hardmax")
      for opset, axis in ((7, ""), (11, "<axis = 3>"), (12, "<axis = -2>"))),
    (7, "y = Clip<min = -0.5>(x)"),
    (10, "y = Clip<max = 0.5>(x)"),
    (7, "y = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5>(x)"),
    (7, "d = Cast<to = 11>(x) y = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5>(d)"),
    (9, "y = Slice<starts = [1, -3], ends = [9, -1]>(x)"),
    (9, "y = Slice<starts = [1], ends = [3], axes = [2]>(x)"),
    (9, "y, z = TopK<k = 2, axis = 2>(x)"),
    (9, "y = Scatter<axis = 3>(x, at, new)"),
    (7, "y = Dropout<ratio = 0.3>(x)"),
    (7, "y, z = Dropout(x)"),
    (10, "y, z = Dropout(x)"),
    (7, "y = BatchNormalization<spatial = 1>(x, four, four, four, four)"),
    (7, "y = Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(x)"),
    (9, 'y = Upsample<mode = "linear">(x, up)'),
    *((10, f'y = Resize<mode = "{mode}">(x, {scales})')
      for mode in ("nearest", "linear") for scales in ("up", "down", "mixed")),
    (10, "s = Abs(mixed) y = Resize(x, s)"),
    (11, "y = Resize(x, none, none, sizes)"),
    (11, 'y = Resize<mode = "cubic">(x, none, down)'),
    (10, "y = RoiAlign<output_height = 2, output_width = 2>(x, box, one)"),
    (11, "y, z = Split<axis = 1>(x)"),
    (11, "y, z = Split<axis = 1, split = [1, 3]>(x)"),
    (13, "y, z = Split<axis = 1>(x, parts)"),
    (18, "a, y, z = Split<axis = 2, num_outputs = 3>(x)"),
    (11, "t = Unsqueeze<axes = [0, -1]>(x) y = Squeeze<axes = [0]>(t) z = Squeeze(t)"),
    *((opset, f"t = Abs(x) y = Reduce{kind}<axes = [1, -1]>(t) z = Reduce{kind}(t)") for opset in (11, 17)
      for kind in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()
      if (opset, kind) != (17, "Sum")),
    (18, "y = ReduceMean(x, one) z = ReduceMax<noop_with_empty_axes = 1>(x, one)"),
    (11, "y = AveragePool<kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 0, 1], "
         "ceil_mode = 1, count_include_pad = 1>(x)"),
    (12, "y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x)"),
    (16, 'y = GridSample<mode = "bicubic">(x, grid) z = GridSample(x, grid)'),
    (20, 'y = GridSample<mode = "cubic">(x, grid) z = GridSample(x, grid)'),
    *((opset, "t = ReduceSum(x, three) y = DFT(t)") for opset in (17, 20)),
    (18, "y = GroupNormalization<num_groups = 2>(x, two, two)"),
    (8, 'r = ReduceSum<axes = [1], keepdims = 0>(x) s = ReduceMax<axes = [1], keepdims = 0>(r) '
        f'y, z = Scan<num_scan_inputs = 1, directions = [1], body = {SCAN}>("", s, r)'),
    (23, "t = Cast<to = 6, saturate = 1>(x) y = Transpose(t)"),
]  # fmt: skip


def model_with(opset, nodes):
    model = parsed(f"g (float[a, b, c, d] x) => (float y) {CONSTANTS} {{ {nodes} }}", opset)
    del model.graph.output[:]
    made = {name for node in model.graph.node for name in node.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in "yz" if name in made)
    return model


@pytest.mark.parametrize(("opset", "nodes"), CASES)
def test_conversion(opset, nodes):
    if "count_include_pad" in nodes and not has("onnxruntime", "1.32"):
        pytest.skip("this onnxruntime's old AveragePool, which is the reference, counts beyond the padding")
    original = model_with(opset, nodes)
    expected, model = run(original, X), ox.load_model(original)
    for target in (17, 21, min(26, newest_opset())):
        if (opset, target) == (18, 17) and "GroupNorm" in nodes:
            continue  # it came with opset 18
        if target > 21 and "RoiAlign" in nodes:
            continue  # onnxruntime has no kernel there
        exported = ox.export(model, X, opset=target, verify=False)
        assert [(x.domain, x.version) for x in exported.opset_import] == [("", target)]
        onnx.checker.check_model(exported)
        assert_same(run(exported, X), expected)


def test_a_softmax_along_the_last_axis_stays_one_node():
    assert operators(ox.export(ox.load_model(model_with(11, "y = Softmax<axis = 3>(x)")), X)) == ["Softmax"]


def test_a_newer_model_raises_the_opset_unless_one_is_asked_for():
    new = loaded(
        "g (float[a, b, c, d] x, float[d] w) => (float[a, b, c, d] y) { y = RMSNormalization(x, w) }", 23
    )
    old = ox.load_model(model_with(9, "y = Softmax(x)"))

    def steps(x):
        return new(old(x), np.ones(6, np.float32)).max(1)

    assert ox.export(steps, X).opset_import[0].version == 23
    assert_same(ox.jit(steps)(X), steps(X))
    with pytest.raises(
        ValueError, match=r"RMSNormalization node that cannot go from opset 23 to 21.*test_opsets"
    ):
        ox.export(steps, X, opset=21)


@pytest.mark.parametrize(
    ("opset", "nodes", "reason"),
    [
        (18, "s = Abs(one) y = ReduceMean(x, s)", "axes must be constant"),
        (18, "y = ReduceMean<noop_with_empty_axes = 1>(x)", "no attribute 'noop_with_empty_axes'"),
        (18, 'y = ScatterElements<reduction = "max">(x, at, new)', "reduction cannot be 'max'"),
        (18, 'y = Pad(x, parts, "", one)', "fewer inputs"),
        (20, "b = Greater(x, x) y = ReduceMax(b)", "does not fit opset 17"),
        (28, "y = Mod(x, x)", "floats need fmod=1"),
    ],
)
def test_what_an_older_opset_cannot_say_is_refused(opset, nodes, reason):
    with pytest.raises(ValueError, match=reason):
        ox.export(ox.load_model(model_with(opset, nodes)), X, opset=17, verify=False)
