"""Hold seeded random programs against NumPy: eagerly, under jit, and as standard ONNX.

    PYTHONPATH=_unittests python -m support.random_programs FIRST_SEED COUNT --journal FILE

A run skips the seeds that the journal already has. A program that fails is shrunk and printed.
"""

import argparse
import collections
import dataclasses
import json
import os
import re
import sys
import warnings
from pathlib import Path

from fuzzing.program import joined
from fuzzing.shrinking import shrunk
from fuzzing.worker import Worker
from fuzzing.writer import BATCH, USUAL_LENGTHS, make_program

from support.processors import PROCESSORS

_SEEDS_PER_LINE = 1000


class Run:
    def __init__(self, worker, most_shrunk=12):
        """Only `most_shrunk` failures of each kind are shrunk, as one bug may break many programs."""
        self.worker, self.most_shrunk, self.kinds = worker, most_shrunk, collections.Counter()

    def batch(self, programs):
        """Check the programs together; if that fails, find out which are to blame. Return the counts."""
        seeds, together = list(programs), list(programs.values())
        problem, counts = self.worker.check(together)
        if problem is None:
            return collections.Counter(counts) + _description(together)
        total = collections.Counter()
        if len(seeds) > 1:
            for half in (seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]):
                total += self.batch({seed: programs[seed] for seed in half})
            if total["failed"]:
                return total
        self.report(seeds, joined(together), problem)
        return collections.Counter(failed=len(seeds))

    def report(self, seeds, program, problem):
        def still_fails(candidate):
            nonlocal problem
            found, _ = self.worker.check([candidate])
            if is_same := found is not None and _kind(found) == _kind(problem):
                problem = found
            return is_same

        self.kinds[_kind(problem)] += 1
        if self.kinds[_kind(problem)] <= self.most_shrunk and problem.kind != "hang":
            program = shrunk(program, still_fails)
        print(f"FAILED {seeds} on {problem.path}: {problem.kind}\n{program}{problem.details}", flush=True)


def _kind(problem):
    return problem.path, re.sub(r"[^A-Za-z]+", " ", problem.kind)[:40]


def _description(programs):
    counts = collections.Counter()
    for program in programs:
        setting, text = program.setting, "\n".join(program.statements)
        counts.update(
            {
                "passed": 1,
                "statements": len(program.statements),
                "symbolic": setting.dynamic is not False,
                "large": setting.is_large,
                "with an empty input": any(
                    lengths[axis] == 0
                    for lengths in setting.sizes
                    for name in program.parameters
                    for axis in program.inputs[name].axes or ()
                ),
                "with a write": bool(re.search(r"\] \S{0,2}= ", text)),
                "with explicit control flow": "ox." in text,
                "with Python's control flow": bool(re.search(r"^ *(if|for|while) ", text, re.MULTILINE)),
                "through export": bool(setting.opset),
                "also unfused": setting.also_unfused,
                "also transformed": setting.also_transformed,
            }
        )
    return counts


def _line(counts):
    return ", ".join(f"{counts[name]:.0f} {name}" for name in dict.fromkeys(["passed", "failed", *counts]))


def _program(seed, options):
    program = make_program(seed, options.statements)
    if options.transformed and not program.setting.is_large:
        return dataclasses.replace(
            program, setting=dataclasses.replace(program.setting, also_transformed=True)
        )
    return program


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--journal", type=Path, default=Path(os.devnull), help="a line for each batch")
    parser.add_argument("--processor", choices=PROCESSORS, default="host", help="to generate code for")
    parser.add_argument("--statements", type=int, nargs="+", default=USUAL_LENGTHS, help="usual lengths")
    parser.add_argument("--guard-pages", action="store_true", help="crash on any access out of bounds")
    parser.add_argument("--transformed", action="store_true", help="check vmap and grad of every program")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    end, total = options.first + options.count, collections.Counter()
    run = Run(Worker(options.processor, options.guard_pages))
    with options.journal.open("a+") as journal:
        journal.seek(0)
        done = {tuple(entry["seeds"]): entry["counts"] for entry in map(json.loads, journal)}
        for start in range(options.first - options.first % BATCH, end, BATCH):
            seeds = max(start, options.first), min(start + BATCH, end)
            if (counts := done.get(seeds)) is None or counts.get("failed"):
                counts = run.batch({seed: _program(seed, options) for seed in range(*seeds)})
                print(json.dumps({"seeds": seeds, "counts": counts}), file=journal, flush=True)
            total.update(counts)
            if seeds[1] % _SEEDS_PER_LINE == 0 or seeds[1] == end:
                print(f"up to seed {seeds[1]}: {_line(total)}", flush=True)
    run.worker.stop()
    return bool(total["failed"])


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.exit(main())
