"""`grad` and `vmap` through loaded models and custom operators."""

import io
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.derivatives import check_derivatives, check_vmap, noise, run_unfused
from support.paths import run_model
from support.small_models import run

import onnx_array as ox


def networks(torch):
    nn = torch.nn

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.positions = nn.Embedding(32, 8)
            self.block = nn.TransformerEncoderLayer(
                8, 2, 16, activation="gelu", batch_first=True, norm_first=True
            )

        def forward(self, x):
            steps = torch.arange(x.shape[1])
            return self.block(x + self.positions(steps), steps[:, None] < steps)[:, -1].log_softmax(-1)

    normalise = nn.BatchNorm2d(4)
    nn.init.normal_(normalise.running_mean)
    convolutional = [
        *(nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), normalise, nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(4, 6, 3, stride=2, padding=2, dilation=2, groups=2), nn.GroupNorm(2, 6), nn.Hardswish()),
        *(
            nn.ConvTranspose2d(6, 4, 3, stride=2),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.AvgPool2d(2),
        ),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3)),
    ]
    dense = [
        nn.Linear(5, 9),
        nn.ReLU(),
        nn.Dropout(),
        nn.Linear(9, 9),
        nn.SiLU(),
        nn.Linear(9, 3),
        nn.Softmax(-1),
    ]
    return {
        "perceptron": (nn.Sequential(*dense), ("n", 5)),
        "convolutional": (nn.Sequential(*convolutional), ("n", 2, "height", "width")),
        "transformer": (Transformer(), ("n", "length", 8)),
    }


@pytest.mark.parametrize(("name", "opset"), [("perceptron", 11), ("convolutional", 17), ("transformer", 20)])
def test_gradients_are_those_of_pytorch(name, opset):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    network, shape = networks(torch)[name]
    network.eval()

    def example(length):
        return torch.randn([length + axis if isinstance(n, str) else n for axis, n in enumerate(shape)])

    def gradient(x):
        return torch.autograd.grad(network(x.requires_grad_()).sin().sum(), x)[0].numpy()

    file, named = io.BytesIO(), {axis: n for axis, n in enumerate(shape) if isinstance(n, str)}
    with warnings.catch_warnings(action="ignore"):
        options = {
            "opset_version": opset,
            "input_names": ["x"],
            "dynamic_axes": {"x": named},
            "dynamo": False,
        }
        torch.onnx.export(network, example(6), file, **options)
    model = ox.load_model(onnx.load_from_string(file.getvalue()))
    ours = ox.grad(lambda x: np.sin(model(x)).sum())
    exported = ox.export(ours, ox.Spec(shape, "f4"))
    for x in example(6), example(6)[:2] if name == "transformer" else example(9):
        data, expected = x.numpy().copy(), gradient(x)
        tolerance = {"rtol": 0, "atol": 1e-4 * np.abs(expected).max()}
        np.testing.assert_allclose(run_model(exported, data)[0], expected, **tolerance)
    np.testing.assert_allclose(ours(data), expected, **tolerance)
    np.testing.assert_allclose(run_unfused(ox.vmap(ours), data[:, None])[0][:, 0], expected, **tolerance)


def one_node(operator, *inputs, opset=23, **attributes):
    """A model whose inputs are the float arrays among `inputs`. The others are its constants."""
    names = [f"x{at}" if x is not None else "" for at, x in enumerate(inputs)]
    given = {name: np.asarray(x) for name, x in zip(names, inputs) if name}
    free = {name: x for name, x in given.items() if x.dtype == "f8"}
    graph = helper.make_graph(
        [helper.make_node(operator, names, ["y"], **attributes)],
        "single",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape) for name, x in free.items()],
        [onnx.ValueInfoProto(name="y")],
        [numpy_helper.from_array(x, name) for name, x in given.items() if name not in free],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model), [x.astype("f4") for x in free.values()]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


IMAGE, ROWS = normal(2, 4, 7, 6), normal(3, 4)
SINGLE = [
    (
        "Conv",
        [IMAGE, normal(6, 2, 3, 2), normal(6)],
        {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2, 1]},
    ),
    ("Conv", [normal(1, 2, 40), normal(3, 2, 13)], {"strides": [3], "pads": [2, 0]}),
    ("Conv", [IMAGE, normal(3, 4, 2, 2)], {"strides": [2, 2]}),
    ("ConvTranspose", [IMAGE, normal(4, 3, 2, 3)], {"group": 2, "strides": [2, 3], "pads": [1, 0, 0, 2]}),
    ("MaxPool", [IMAGE], {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
    ("AveragePool", [IMAGE], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 1]}),
    ("Resize", [IMAGE, None, None, [2, 4, 5, 9]], {"mode": "linear"}),
    ("Resize", [IMAGE, None, np.float32([1, 1, 2, 1.5])], {}),
    ("Pad", [ROWS, [1, -1, 0, 2]], {}),
    ("Slice", [IMAGE, [-2, 1], [-(2**63), 5], [2, 3], [-2, 3]], {}),
    ("ScatterND", [ROWS, [[2], [0], [2]], normal(3, 4) + 1], {"reduction": "add"}),
    ("GatherElements", [ROWS, [[2, 0], [1, 1]]], {}),
    ("Gemm", [ROWS, normal(2, 3), normal(2)], {"transA": 1, "transB": 1, "alpha": 0.5}),
    ("Softmax", [IMAGE], {"axis": 1, "opset": 11}),
    ("InstanceNormalization", [IMAGE, normal(4), normal(4)], {}),
    ("Selu", [ROWS], {}),
    ("RMSNormalization", [ROWS, normal(4)], {}),
    ("Attention", [IMAGE, normal(2, 2, 7, 6), normal(2, 2, 7, 3)], {"is_causal": 1}),
]


@pytest.mark.parametrize(("operator", "inputs", "attributes"), SINGLE, ids=[case[0] for case in SINGLE])
def test_value_and_slope_are_those_of_onnxruntime(operator, inputs, attributes):
    model, arrays = one_node(operator, *inputs, **attributes)
    moves = [noise(x, 0) for x in arrays]
    loaded = ox.load_model(model)
    value, slope = run_unfused(lambda *xs: ox.jvp(loaded, xs, moves), *arrays)
    np.testing.assert_allclose(value, run(model, *arrays)[0], atol=1e-5, strict=True)
    ahead, behind = (
        run(model, *(x + step * move for x, move in zip(arrays, moves)))[0] for step in (2e-4, -2e-4)
    )
    np.testing.assert_allclose(slope, (ahead - behind) / 4e-4, atol=0.01 * abs(slope).max())


def test_an_operator_without_a_rule_is_named_but_still_runs_and_maps():
    model, (x,) = one_node("LRN", IMAGE[:1], size=3)
    loaded = ox.load_model(model)
    with pytest.raises(
        TypeError, match=r"differentiate the operator LRN of the model 'single'.*test_models.py"
    ):
        ox.grad(lambda x: loaded(x).sum())(x)
    np.testing.assert_allclose(ox.grad(lambda y: (y * loaded(x)).sum())(x), loaded(x))
    check_vmap(loaded, [x], [2 * x])


def test_custom_operators_and_single_operators():
    @ox.custom_op("test.derivatives", "Damped")
    def damped(x, *, rate=0.5):
        return x * np.exp(-rate * x[0])

    def function(x):
        return ox.op("Softmax", damped(x, rate=0.3), axis=0)

    check_derivatives(function, ROWS)
    check_vmap(function, [ROWS], [-ROWS])


@pytest.mark.parametrize(
    ("name", "operands"),
    [("Slice", [[-9], [-99], [1], [-1]]), ("Slice", [[2], [2**63 - 1], [1], [-1]]), ("Squeeze", [[]])],
)
def test_an_operator_means_the_same_under_vmap(name, operands):
    def function(x):
        return ox.op(name, x, *operands)

    batch = np.arange(8.0).reshape(2, 1, 4)
    np.testing.assert_array_equal(ox.vmap(function)(batch), np.stack(list(map(function, batch))), strict=True)
