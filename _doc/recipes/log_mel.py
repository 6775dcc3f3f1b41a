"""The log-mel front end of a speech model, for audio of any length.

python log_mel.py    # writes log_mel.onnx, and runs it with nothing but onnxruntime
"""

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

import onnx_array as ox

RATE, FRAME, HOP, BANDS = 16_000, 400, 160, 80


def mel_filters():
    """Return triangles that are evenly spaced in mels, with a column for each band."""
    corners = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), BANDS + 2))
    frequencies = np.fft.rfftfreq(FRAME, 1 / RATE)
    triangles = [np.interp(frequencies, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.float32(triangles).T.copy()


window = np.hanning(FRAME + 1)[:-1].astype(np.float32)
filters = mel_filters()


def log_mel(wave):
    padded = np.pad(wave, FRAME // 2, mode="reflect")
    frames = sliding_window_view(padded, FRAME)[::HOP] * window
    power = np.abs(np.fft.rfft(frames)) ** 2
    levels = np.log10(np.maximum(power @ filters, 1e-10))
    return {"features": (np.maximum(levels, levels.max() - 8) + 4) / 4}


if __name__ == "__main__":
    ox.export(
        log_mel, ox.Spec(("samples",), np.float32, bounds={"samples": (FRAME, None)}), path="log_mel.onnx"
    )

    tone = np.sin(2 * np.pi * 440 * np.arange(30 * RATE) / RATE).astype(np.float32)
    (features,) = onnxruntime.InferenceSession("log_mel.onnx").run(None, {"wave": tone})
    np.testing.assert_allclose(features, log_mel(tone)["features"], atol=1e-3)
    print(f"{len(features)} frames of {features.shape[1]} bands; the loudest is {features.mean(0).argmax()}")
