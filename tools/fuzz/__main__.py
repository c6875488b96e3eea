"""Holds tlc's generated code against its reference on random tile programs. See docs/fuzzing.md."""

import argparse
import itertools
import os
import shlex
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path

from check import Checker, Failure
from generate import SHARE_DECLARED, Case, generate
from shrink import shrink

TARGETS = "sm_90,sm_90,sm_90,sm_90,sm_80,sm_80,sm_75,sm_89,sm_120"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("tlc", help="the compiler to test")
    parser.add_argument("-t", "--targets", default=TARGETS, help="each program gets one of these (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the first program; each next one has the next")
    parser.add_argument("--count", type=int, help="stop after this many programs")
    parser.add_argument("--seconds", type=float, help="start no program after this long (60, if there is no count)")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--on", choices=("simulator", "device"), default="simulator")
    parser.add_argument("--declared", type=float, default=SHARE_DECLARED, help="the share with a declared schedule")
    parser.add_argument("--assemble", action="store_true", help="also build each program for its target")
    parser.add_argument("--flags", default="", help="more flags for every verification")
    parser.add_argument("--shrink", type=float, default=30, help="seconds for the first failure of each kind")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one run of the compiler")
    parser.add_argument("-o", "--output", type=Path, default=Path("fuzz-failures"), help="where failures are left")
    parser.add_argument("--print", action="store_true", help="only print the first program")
    return parser.parse_args()


def try_seed(checker: Checker, seed: int, targets: list[str], declared: float) -> tuple[int, Case, Failure | None]:
    case = generate(seed, targets, declared)
    return seed, case, checker.check(case)


def report(checker: Checker, case: Case, failure: Failure, path: Path, seconds: float) -> None:
    smallest = case, failure

    def still_fails(candidate: Case) -> bool:
        nonlocal smallest
        found = checker.check(candidate)
        if found is None or found.kind != failure.kind:
            return False
        smallest = candidate, found
        return True

    if seconds > 0 and failure.kind != "timeout":
        shrink(case, still_fails, seconds)
    checker.save(*smallest, path)
    print(f"{path}: {case.target}: {failure.kind}", flush=True)


def main() -> int:
    options = parse_arguments()
    targets = options.targets.split(",")
    if options.print:
        print(generate(options.seed, targets, options.declared).source, end="")
        return 0
    flags = (*shlex.split(options.flags), *(("--on", "device") if options.on == "device" else ()))
    checker = Checker(options.tlc, flags, options.assemble, options.timeout)
    deadline = time.monotonic() + (options.seconds or (float("inf") if options.count else 60))
    numbers = itertools.islice(itertools.count(options.seed), options.count)
    seeds = itertools.takewhile(lambda _: time.monotonic() < deadline, numbers)
    passed: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        running: set[Future[tuple[int, Case, Failure | None]]] = set()
        while True:
            running |= {
                pool.submit(try_seed, checker, seed, targets, options.declared)
                for seed in itertools.islice(seeds, options.jobs - len(running))
            }
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for seed, case, failure in (future.result() for future in done):
                if failure is None:
                    passed[case.target] += 1
                    continue
                report(
                    checker,
                    case,
                    failure,
                    options.output / f"seed{seed}.tl",
                    0 if failure.kind in failed else options.shrink,
                )
                failed[failure.kind] += 1
    for kind, count in failed.most_common():
        print(f"{count:6} {kind}")
    by_target = ", ".join(f"{target} {count}" for target, count in sorted(passed.items()))
    print(f"{passed.total()} passed ({by_target}), {failed.total()} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
