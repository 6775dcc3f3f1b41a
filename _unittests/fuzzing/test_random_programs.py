import dataclasses
import warnings

import pytest
from support import random_programs

from fuzzing import comparison
from fuzzing.program import SEEDS_PER_SETTING, Input, Program, Setting, joined
from fuzzing.shrinking import shrunk
from fuzzing.worker import Worker
from fuzzing.writer import make_program
from onnx_array.codegen import loop_writer
from onnx_array.graph import primitives as p

SETTING = Setting(((33, 7, 5),), ("i4",), dynamic=False, opset=None, also_unfused=False)
INPUTS = {"x0": Input((0, 1), "i4", seed=1)}


@pytest.mark.parametrize("first", range(0, 60 * SEEDS_PER_SETTING, SEEDS_PER_SETTING))
def test_every_path_gives_numpys_answers(first):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = joined([make_program(seed) for seed in range(first, first + 4)])
    problem = comparison.problem_in(program)
    assert problem is None, f"{problem}\n{program}"


def test_a_wrong_loop_is_found_and_shrunk(monkeypatch):
    statements = "v1 = x0 * 3", "v2 = v1[::-1]", "v3 = v2 ^ 5", "v4 = np.sum(v3, axis=0)", "v5 = x0.T"
    program, apply = Program(SETTING, INPUTS, statements), loop_writer.apply
    assert comparison.problem_in(program) is None  # which also leaves the eager loops compiled, and right

    def with_a_bug(f, op, operands, **params):
        return apply(f, p.bitwise_or if op is p.bitwise_xor else op, operands, **params)

    monkeypatch.setattr(loop_writer, "apply", with_a_bug)
    problem = comparison.problem_in(program)
    assert (problem.path, problem.kind) == ("jit", "mismatch")
    smallest = shrunk(program, lambda x: getattr(comparison.problem_in(x), "kind", "") == "mismatch")
    assert smallest.statements == ("v3 = x0 ^ 5",)
    assert max(smallest.setting.sizes[0]) <= 3


def test_a_run_survives_a_crash_and_blames_the_right_program(capsys):
    fine = Program(SETTING, INPUTS, ("v1 = x0 + 1",))
    crashing = dataclasses.replace(fine, statements=("v2 = x0 + __import__('os')._exit(9)",))
    run = random_programs.Run(Worker("host"), most_shrunk=0)
    try:
        counts = run.batch({0: crashing, 1: fine})
    finally:
        run.worker.stop()
    assert (counts["passed"], counts["failed"], counts["with a fused loop"]) == (1, 1, 1)
    assert "FAILED [0] on any: crash" in capsys.readouterr().out
