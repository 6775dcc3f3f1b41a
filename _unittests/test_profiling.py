import cProfile
import pstats
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onnx_array as ox
from onnx_array.profiling import profile, profile2graph


def leaf():
    return sum(range(100))


def middle():
    return leaf() + leaf()


def top(times=3):
    total = leaf()
    for _ in range(times):
        total += middle()
    return total


def rows(root, **options):
    """Each row's depth, name and count of calls."""
    header, *lines = root.to_text(**options).splitlines()
    start = header.index("function")
    return [
        ((len(line[start:]) - len(line[start:].lstrip())) // 2, line[start:].split()[0], int(line.split()[2]))
        for line in lines
    ]


def test_profile_gives_stats_then_text(capsys):
    stats, text = profile(top)
    assert isinstance(stats, pstats.Stats)
    assert "middle" in text and not capsys.readouterr().out
    stats.print_stats("test_profiling")
    assert "(top)" in capsys.readouterr().out


def test_arguments_and_result_pass_through():
    assert profile(top, 1, return_results=True)[2] == top(1)
    assert profile(top, times=2, sort=pstats.SortKey.TIME, return_results=True)[2] == top(2)


def test_tree_counts_calls_by_caller():
    root, nodes = profile2graph(profile(top)[0], clean_text=lambda path: path.split("/")[-1])
    assert (root.name, root.filename) == ("top", "test_profiling.py")
    assert {(0, "top", 1), (1, "middle", 3), (2, "leaf", 6), (1, "leaf", 1)} <= set(rows(root))
    assert next(node for node in nodes.values() if node.name == "leaf").calls == 7
    assert "/" not in root.to_text() and "disable" not in root.to_text()
    assert max(depth for depth, *_ in rows(root, max_depth=1)) == 1
    assert rows(root, min_share=1.1) == [(0, "top", 1)]


def test_recursion_ends():
    def even(n):
        return n == 0 or odd(n - 1)

    def odd(n):
        return n != 0 and even(n - 1)

    root, _ = profile2graph(profile(even, 10)[0])
    assert rows(root) == [(0, "even", 6), (1, "odd", 5), (2, "even", 5)]
    assert root.to_text().endswith("(see above)")


def test_several_entry_points_share_a_root():
    with cProfile.Profile() as profiler:
        middle()
        top()
    root, _ = profile2graph(profiler)
    assert {"middle", "top"} <= {child.name for child in root.children}


def test_a_compilation_has_a_row_for_each_call_edge():
    stats, _ = profile(ox.jit(lambda x: np.exp(x).sum()), np.ones(3))
    root, nodes = profile2graph(stats)
    assert len(nodes) <= len(rows(root)) <= 1 + sum(len(node.children) for node in [root, *nodes.values()])


@pytest.mark.parametrize("fusion", [False, True])
def test_neither_onnxruntime_nor_the_compiler_cuts_the_tree(fusion):
    function = ox.jit(lambda x: np.exp(x) + 1)

    def run_twice():
        return function(np.ones(3)), function(np.ones(3))

    with ox.config(fusion=fusion):
        root, _ = profile2graph(profile(run_twice)[0])
    assert rows(root)[0] == (0, "run_twice", 1)


def test_other_threads_are_left_out():
    def wait_for_a_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(top).result() + leaf()

    calls = {node.name: node.calls for node in profile2graph(profile(wait_for_a_thread)[0])[1].values()}
    assert calls["leaf"] == 1 and "top" not in calls


def test_functions_that_call_only_each_other_are_listed():
    stats, _ = profile(top)
    first, second = ("f.py", 1, "<lambda>"), ("f.py", 2, "helper")
    for key, caller in (first, second), (second, first):
        stats.stats[key] = 1, 1, 0.0, 0.0, {caller: (1, 1, 0.0, 0.0)}
    assert {"top", "<lambda>", "helper"} <= {name for _, name, _ in rows(profile2graph(stats)[0])}


def test_failure_stops_the_profiler():
    with pytest.raises(ZeroDivisionError):
        profile(lambda: 1 / 0)
    assert sys.getprofile() is None


def test_bad_input():
    with pytest.raises(TypeError, match="function to call"):
        profile(3)
    with pytest.raises(ValueError, match="cannot sort by 'speed'"):
        profile(top, sort="speed")
    with pytest.raises(TypeError, match="first result of profile"):
        profile2graph(profile(top))
