"""Turn the JSON of `speed.py --peers jax,torch` into the manual's table, printed, and its plot.

python report.py results.json ../speed.svg
"""

import json
import statistics
import sys

import matplotlib.pyplot as plt

ENGINES = {
    "onnx_array": ("onnx_array", "#1f6fb2", "o"),
    "jax": ("JAX", "#d1802a", "s"),
    "torch": ("torch.compile", "#7a7a7a", "^"),
}


def speed(row, engine):
    return row["numpy"]["call"] / row[engine]["call"]


def print_table(rows):
    def line(label, *cells):
        print(f"{label:24}" + "".join(f"  {cell:>13}" for cell in cells))

    rule = ["=" * 24, *["=" * 13] * 5]
    line(*rule)
    line("Workload", "NumPy, ms", *(label for label, _, _ in ENGINES.values()), "Of best peer")
    line(*rule)
    for name, row in rows.items():
        ours, *peers = (speed(row, engine) for engine in ENGINES)
        line(
            name,
            f"{row['numpy']['call'] * 1e3:.3g}",
            *(f"{x:.1f}" for x in (ours, *peers)),
            f"{ours / max(peers):.2f}",
        )
    for label in ("small", "large"):
        group = [row for name, row in rows.items() if name.startswith("small_") == (label == "small")]
        ours, *peers = (statistics.geometric_mean(speed(row, engine) for row in group) for engine in ENGINES)
        line(
            f"Geometric mean, {label}", "", *(f"{x:.1f}" for x in (ours, *peers)), f"{ours / max(peers):.2f}"
        )
    firsts = (statistics.median(row[engine]["first"] for row in rows.values()) for engine in ENGINES)
    line("Median first call, ms", "", *(f"{seconds * 1e3:.0f}" for seconds in firsts), "")
    line(*rule)


def plot(rows, path):
    names = sorted(rows, key=lambda name: speed(rows[name], "onnx_array"))
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 7), layout="constrained")
    for engine, (label, colour, marker) in reversed(ENGINES.items()):
        axes.scatter(
            [speed(rows[name], engine) for name in names], names, c=colour, marker=marker, label=label
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Speed as a multiple of NumPy's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="lower right", reverse=True)
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        results = json.load(file)
    print_table(results)
    plot(results, sys.argv[2])
