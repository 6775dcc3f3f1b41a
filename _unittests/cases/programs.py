"""Realistic plain-numpy programs. CASES[name] = (fn, make_args); make_args(rng, n) -> args.

Try n = 12 and n = 17 (n >= 10 works): no fixed axis has those lengths.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CASES = {}


def case(make_args):
    def register(fn):
        CASES[fn.__name__] = (fn, make_args)
        return fn

    return register


def f32(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


_w = np.random.default_rng(0)
MEL = np.abs(f32(_w, 8, 33))
W_QKV, W_OUT = f32(_w, 16, 48) / 4, f32(_w, 16, 16) / 4
W1, B1, W2 = f32(_w, 6, 32), f32(_w, 32), f32(_w, 32, 3) / 4
CENTRES = np.array([[0.0, 0.0], [6.0, 6.0], [-6.0, 6.0]])
MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
STD = np.array([0.229, 0.224, 0.225], dtype=np.float32)


@case(lambda rng, n: (f32(rng, n * 32),))
def log_mel(wave):
    wave = np.pad(wave, 32, mode="reflect")
    frames = sliding_window_view(wave, 64)[::16] * np.hanning(64).astype(np.float32)
    power = np.abs(np.fft.rfft(frames, axis=-1)) ** 2
    logs = np.log10(np.maximum(power @ MEL.T, 1e-10))
    return (np.maximum(logs, logs.max() - 8.0) + 4.0) / 4.0


@case(lambda rng, n: (rng.integers(0, 256, (n, 20, 3), dtype=np.uint8),))
def image_preprocess(img):
    h, w = img.shape[:2]
    ys, xs = np.linspace(0, h - 1, 10), np.linspace(0, w - 1, 10)
    y0, x0 = np.floor(ys).astype(int), np.floor(xs).astype(int)
    y1, x1 = np.minimum(y0 + 1, h - 1), np.minimum(x0 + 1, w - 1)
    wy, wx = (ys - y0)[:, None, None], (xs - x0)[None, :, None]
    img = img[..., ::-1].astype(np.float32) / 255
    rows = img[y0] * (1 - wy) + img[y1] * wy
    out = (rows[:, x0] * (1 - wx) + rows[:, x1] * wx)[1:-1, 1:-1]
    out -= MEAN
    out /= STD
    return out.transpose(2, 0, 1)[np.newaxis].astype(np.float32)


def _boxes(rng, n):
    corner = rng.uniform(0, 20, (n, 2))
    return np.hstack([corner, corner + rng.uniform(15, 30, (n, 2))]), rng.random(n)


@case(_boxes)
def nms(boxes, scores):
    x1, y1, x2, y2 = boxes.T
    areas = (x2 - x1) * (y2 - y1)
    order = scores.argsort()[::-1]
    keep = []
    while order.size > 0:
        i, rest = order[0], order[1:]
        keep.append(i)
        w = np.maximum(0.0, np.minimum(x2[i], x2[rest]) - np.maximum(x1[i], x1[rest]))
        h = np.maximum(0.0, np.minimum(y2[i], y2[rest]) - np.maximum(y1[i], y1[rest]))
        iou = w * h / (areas[i] + areas[rest] - w * h)
        order = rest[np.where(iou <= 0.4)[0]]
    return np.array(keep)


@case(lambda rng, n: (CENTRES[np.arange(n) % 3] + rng.standard_normal((n, 2)),))
def kmeans(x):
    centres = x[:3].copy()
    for _ in range(50):
        labels = ((x[:, None] - centres) ** 2).sum(-1).argmin(1)
        new = np.array([x[labels == k].mean(axis=0) for k in range(3)])
        if np.allclose(new, centres):
            break
        centres = new
    return centres, labels


@case(lambda rng, n: (f32(rng, n, 16),))
def gpt2_block(x):
    t = x.shape[0]
    h = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    q, k, v = (a.reshape(t, 4, 4).transpose(1, 0, 2) for a in np.split(h @ W_QKV, 3, axis=-1))
    att = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
    att = np.where(np.tril(np.ones((t, t), dtype=bool)), att, -1e10)
    att = np.exp(att - att.max(-1, keepdims=True))
    att /= att.sum(-1, keepdims=True)
    x = x + np.einsum("hts,hsd->thd", att, v).reshape(t, -1) @ W_OUT
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


@case(lambda rng, n: (rng.standard_normal((n, 2)).cumsum(0),))
def kalman(zs):
    F, H = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)
    x, P = np.zeros(4), np.eye(4)
    out = np.zeros((len(zs), 4))
    for t, z in enumerate(zs):
        x, P = F @ x, F @ P @ F.T + 0.01 * np.eye(4)
        K = P @ H.T @ np.linalg.inv(H @ P @ H.T + np.diag([0.5, 0.5]))
        x = x + K @ (z - H @ x)
        P = (np.eye(4) - K @ H) @ P
        out[t] = x
    return out


@case(lambda rng, n: (rng.integers(0, 5, n),))
def one_hot(codes):
    out = np.zeros((len(codes), 5), dtype=np.float32)
    out[np.arange(len(codes)), codes] = 1
    return out


@case(lambda rng, n: (rng.standard_normal((n, 4)), rng.standard_normal(n)))
def ridge(x, y):
    x = np.c_[np.ones(len(x)), x]
    w = np.linalg.solve(x.T @ x + 0.1 * np.eye(x.shape[1]), x.T.dot(y))
    return w, np.mean((x @ w - y) ** 2)


@case(lambda rng, n: (rng.uniform(-2, 1, n), rng.uniform(-1, 1, 6)))
def mandelbrot(re, im):
    c = re[:, None] + 1j * im[None, :]
    z = np.zeros_like(c)
    count = np.zeros(c.shape, dtype=int)
    for _ in range(8):
        alive = np.abs(z) <= 2
        z[alive] = z[alive] ** 2 + c[alive]
        count += alive
    return count


@case(lambda rng, n: (rng.uniform(-70, 70, (n, 2)), rng.uniform(-70, 70, (n, 2))))
def haversine(p, q):
    lat1, lon1 = np.radians(p).T
    lat2, lon2 = np.radians(q).T
    a = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * np.arctan2(np.sqrt(a), np.sqrt(1 - a))


@case(lambda rng, n: (f32(rng, n, 6),))
def mlp(x):
    h = np.maximum(x @ W1 + B1, 0)
    z = h @ W2
    e = np.exp(z - np.max(z, axis=1, keepdims=True))
    return e / np.sum(e, axis=1, keepdims=True)


@case(lambda rng, n: (rng.uniform(0, 255, (n, 8)),))
def equalize_histogram(img):
    hist, edges = np.histogram(img.ravel(), bins=16, range=(0, 256))
    cdf = hist.cumsum() / img.size
    return np.interp(img.ravel(), edges[:-1], cdf).reshape(img.shape)


@case(lambda rng, n: (rng.random((n, 7)),))
def heat_stencil(u):
    u = u.copy()
    for _ in range(3):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        u[0] = 1.0
    return u


@case(lambda rng, n: (f32(rng, n, 2) * (3 if n % 2 else 0.1),))
def normalize_audio(wave):
    if wave.ndim == 2:
        wave = wave.mean(axis=1)
    peak = np.abs(wave).max()
    if peak > 1:
        wave = wave / peak
    return np.append(wave[0], wave[1:] - 0.97 * wave[:-1])


# These branch on array values in Python: they must raise a TracingError that names the line.
