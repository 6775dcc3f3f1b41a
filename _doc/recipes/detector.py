"""From a photograph to boxes in one model: letterbox, a detector, and non-maximum suppression.

    python detector.py    # writes detector.onnx, and runs it with nothing but onnxruntime

The network here finds bright squares, so that there is nothing to download. Put your own in its place with
`ox.load_model("yolo.onnx")`.
"""

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

import onnx_array as ox

SIDE, CELL, BOX = 128, 4, 24
GREY = 114
KERNEL = np.full((3, BOX, BOX), 1 / (3 * BOX * BOX), np.float32)


def letterbox(photo):
    """Scale (height, width, 3) bytes to fit a square, pad them, and return them channels first."""
    height, width, _ = photo.shape
    scale = max(height, width) / SIDE
    centres = (np.arange(SIDE) + 0.5) * scale

    def resampled(image, length, axis):
        """Interpolate linearly along one axis. The picture stays in the corner, so boxes need no offset."""
        at = np.clip(centres - 0.5, 0, length - 1)
        before = at.astype(int)
        share = np.expand_dims(at - before, (1, 2) if axis == 0 else 1).astype(np.float32)
        after = np.minimum(before + 1, length - 1)
        return image.take(before, axis) * (1 - share) + image.take(after, axis) * share

    square = resampled(resampled(photo, height, 0), width, 1)
    inside = (centres < height)[:, None, None] & (centres < width)[:, None]
    return (np.where(inside, square, GREY) / 255).transpose(2, 0, 1)[None], scale


def network(images):
    """Return a row of x1, y1, x2, y2 and a score for each place, as detectors do."""
    windows = sliding_window_view(images, (BOX, BOX), axis=(2, 3))[:, :, ::CELL, ::CELL]
    scores = np.einsum("ncyxij,cij->nyx", windows, KERNEL).reshape(1, -1, 1)
    y, x = np.mgrid[0 : SIDE - BOX + 1 : CELL, 0 : SIDE - BOX + 1 : CELL].reshape(2, 1, -1).astype(np.float32)
    return np.concatenate([np.stack([x, y, x + BOX, y + BOX], -1), scores], -1)


def suppressed(boxes, most_overlap=0.2):
    """Return which of the boxes to keep. The best comes first."""
    low = np.maximum(boxes[:, None, :2], boxes[:, :2])
    high = np.minimum(boxes[:, None, 2:], boxes[:, 2:])
    shared = np.maximum(high - low, 0).prod(-1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(-1)
    rank = np.arange(len(boxes))
    hides = (shared > most_overlap * (areas[:, None] + areas - shared)) & (rank[:, None] < rank)
    keep = np.ones(len(boxes), bool)
    for i in range(len(boxes)):
        if keep[i]:
            keep &= ~hides[i]
    return keep


detector = ox.load_model(ox.export(network, ox.Spec((1, 3, SIDE, SIDE), np.float32)))


def detect(photo):
    images, scale = letterbox(photo)
    (found,) = detector(images)
    found = found[found[:, 4] > 0.7]
    found = found[np.argsort(-found[:, 4], stable=True)]
    found = found[suppressed(found[:, :4])]
    return {"boxes": (found[:, :4] * scale).astype(np.float32), "scores": found[:, 4]}


if __name__ == "__main__":
    spec = ox.Spec(("height", "width", 3), np.uint8, bounds={"height": (1, None), "width": (1, None)})
    ox.export(detect, spec, path="detector.onnx")

    photo = np.zeros((384, 512, 3), np.uint8)
    photo[32:128, 64:160], photo[240:336, 320:416] = 255, 230
    boxes, scores = onnxruntime.InferenceSession("detector.onnx").run(None, {"photo": photo})
    np.testing.assert_allclose(boxes, detect(photo)["boxes"])
    for box, score in zip(boxes, scores):
        print(f"box {box.astype(int).tolist()}, score {score:.2f}")
