#!/usr/bin/env python3
"""Runs TileLang's own examples and tests through the package, and writes the counts and the reasons for failures.

A job is one test file, or one example run as a script. The jobs are forked from a process that has imported PyTorch.
A test that crashes, hangs or spoils the GPU context costs only itself: the rest of its file goes on in a new process.
"""

import argparse
import ast
import collections
import contextlib
import dataclasses
import functools
import json
import os
import pathlib
import re
import runpy
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn
from unittest import mock

import pytest
import torch

import tlc.compiler
import tlc.plans
import tlc.standin

TESTS_WORTH_A_PROCESS = 5
TEST_FOLDERS = ("kernel", "language", "issue")
# Code that compares numbers. A test that reaches none of it does not count, whether it passes or fails.
CHECKS = re.compile(
    r"assert_close|allclose|assert_similar|assert_tensors_similar|assert_\w*equal|torch\.(equal|all)\(|calc_diff"
    r"|assert .*(diff|sim|torch\.|\.(item|tolist|all|any|cpu|sum|max)\(\)|\w\[[\d, ]+\] ==)"
)
# Some examples print the verdict of their check, and raise nothing.
VERDICT = re.compile(r"^.*(✗|❌|\bFAILED\b|\bfailed\b|\bError\b).*$", re.MULTILINE)
Record = dict[str, Any]


def compares_numbers(path: pathlib.Path, test: str) -> bool:
    """Looks in the test, and in the functions of its file that it names, at any depth."""
    functions = functions_of(path)
    reached = [test.partition("[")[0]]
    for name in reached:
        reached += sorted((set(re.findall(r"\w+", functions.get(name, ""))) & functions.keys()) - set(reached))
    if reached[0] not in functions:
        return CHECKS.search(path.read_text()) is not None
    return any(CHECKS.search(functions[name]) for name in reached)


@functools.cache
def functions_of(path: pathlib.Path) -> dict[str, str]:
    nodes = ast.walk(ast.parse(path.read_text()))
    return {node.name: ast.unparse(node) for node in nodes if isinstance(node, ast.FunctionDef)}


class Recorder:
    """Appends a line when a test starts and when it ends, so that the parent knows which one killed the process."""

    def __init__(self, job: "Job", seconds: int) -> None:
        self.job, self.log, self.seconds = job, job.log, seconds
        self.current: Record = {}
        mock.patch("tlc.compiler.emit", self._watched(tlc.compiler.emit, "read_source")).start()
        mock.patch("tlc.kernel.launcher", self._launcher).start()

    def _launcher(self, plan: tlc.plans.Plan, function: Callable[..., int], fail: Callable[[int], None]) -> Any:
        return tlc.plans.launcher(plan, self._watched(function, "launched"), fail)

    def _watched(self, original: Callable[..., Any], flag: str) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            self.current[flag] = True
            return original(*args, **kwargs)

        return watched

    def _write(self) -> None:
        with self.log.open("a") as file:
            print(json.dumps(self.current), file=file)

    @contextlib.contextmanager
    def test(self, name: str) -> Iterator[None]:
        self.current = {"name": name, "outcome": "failed", "reason": "crashed, or passed the time limit"}
        self._write()
        self.current.update(outcome="passed", reason="")
        signal.alarm(self.seconds)
        start = time.monotonic()
        yield
        try:
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
        except RuntimeError as problem:
            self.fail(problem, "")
            self._write()
            os._exit(1)
        self.current["seconds"] = round(time.monotonic() - start, 1)
        self._write()

    def fail(self, problem: BaseException, statement: str) -> None:
        lines = [line.strip() for line in str(problem).splitlines() if line.strip()]
        self.current.update(
            outcome="failed",
            error=type(problem).__name__,
            statement=statement[:200],
            reason=" | ".join(lines[:3])[:400],
        )

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Several processes may share a file. Each takes the tests whose tickets it is the first to remove."""
        with tempfile.TemporaryDirectory() as made, contextlib.suppress(OSError):
            for name in ("kept", *map(str, range(len(session.items)))):
                pathlib.Path(made, name).touch()
            os.rename(made, self.job.tickets)
        for index, item in enumerate(session.items):
            try:
                (self.job.tickets / str(index)).unlink()
            except FileNotFoundError:
                continue
            with self.test(item.name):
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            with self.test("(import)"):
                self.fail(ImportError(report.longreprtext.splitlines()[-1]), "")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = yield
        if report.skipped:
            self.current["outcome"] = "skipped"
        elif report.failed and call.excinfo:
            own = [entry for entry in call.excinfo.traceback if entry.path == item.path]
            self.fail(call.excinfo.value, str(own[-1].statement).strip() if own else "")
            self.current["raised_in_test"] = call.excinfo.traceback[-1].path == item.path
        return report


@dataclasses.dataclass
class Job:
    path: pathlib.Path
    log: pathlib.Path

    @property
    def is_script(self) -> bool:
        return not self.path.name.startswith("test_")

    @property
    def tickets(self) -> pathlib.Path:
        return self.log.with_suffix(".tickets")

    def tests_left(self) -> int:
        return len(os.listdir(self.tickets)) - 1 if self.tickets.exists() else 0

    def records(self) -> dict[str, Record]:
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return {record["name"]: record for record in map(json.loads, lines)}

    def run(self, seconds: int) -> NoReturn:
        """In a forked process."""
        os.setpgid(0, 0)
        os.chdir(self.log.parent)
        printed = self.log.with_suffix(".out")
        os.dup2(os.open(printed, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.path.insert(0, str(self.path.parent))
        recorder = Recorder(self, seconds * (2 if self.is_script else 1))
        if self.is_script:
            sys.argv = [str(self.path)]
            with recorder.test("(script)"):
                try:
                    runpy.run_path(str(self.path), run_name="__main__")
                    sys.stdout.flush()
                    if verdict := VERDICT.search(printed.read_text(errors="replace")):
                        raise AssertionError(f"it prints: {verdict[0]}")
                except (Exception, SystemExit) as problem:  # noqa: BLE001
                    if getattr(problem, "code", 1):
                        recorder.fail(problem, "")
        else:
            pytest.main(
                [str(self.path), "-q", "--tb=line", "-p", "no:cacheprovider", "-c", os.devnull], plugins=[recorder]
            )
        os._exit(0)


def run_all(jobs: list[Job], workers: int, seconds: int, deadline: float) -> list[Job]:
    """Gives the jobs that the deadline cut short."""
    waiting = collections.deque(jobs)
    running: dict[int, Job] = {}
    while (waiting or running) and time.monotonic() < deadline:
        if not waiting and len(running) < workers:
            shares = [(job.tests_left() / list(running.values()).count(job), job) for job in running.values()]
            share, longest = max(shares, key=lambda pair: pair[0])
            waiting.extend([longest] if share > TESTS_WORTH_A_PROCESS else [])
        if waiting and len(running) < workers:
            job = waiting.popleft()
            running[os.fork() or job.run(seconds)] = job
            continue
        pid, _ = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            time.sleep(0.02)
            continue
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)  # A compiler that it left running.
        if (job := running.pop(pid)).tests_left():
            waiting.append(job)
    for pid in running:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
    return [*running.values(), *waiting]


def classify(job: Job, record: Record) -> str:
    """Only "passed" and "failed" count. A failure counts unless it plainly is not about a kernel's numbers."""
    error, reason = record.get("error"), record["reason"]
    if record["outcome"] == "skipped":
        return "skipped"
    if not compares_numbers(job.path, record["name"]):
        return f"{record['outcome']} but compares no numbers"
    if record["outcome"] == "passed":
        return "passed" if record.get("launched") else "passed with no launch"
    # Some examples catch the failed import of their reference, and then miss its name.
    if (
        error == "ModuleNotFoundError"
        or (error == "NameError" and "except ImportError" in job.path.read_text())
        or "No module named" in reason
    ):
        return "needs a missing package"
    if error == "Unsupported" and not job.is_script:
        return "uses TVM or TileLang's insides"
    is_check = error in ("AssertionError", "ValueError") and not CHECKS.search(record["statement"])
    if is_check and record.get("read_source") and record.get("raised_in_test"):
        return "inspects the generated text"
    if "DID NOT RAISE" in reason or "Regex pattern did not match" in reason:
        return "expects one of TileLang's errors"
    return "failed"


def report(jobs: list[Job], unfinished: list[Job], checkout: pathlib.Path) -> str:
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    details: dict[str, list[str]] = collections.defaultdict(list)
    for job in jobs:
        path, records = job.path.relative_to(checkout), list(job.records().values())
        if job in unfinished:
            details["cut short by the deadline"].append(str(path))
            records = [record for record in records if "seconds" in record]
        group = "tests" if path.parts[0] == "testing" else "examples"
        alike: dict[tuple[str, str], list[Record]] = collections.defaultdict(list)
        for record in records:
            counts[group][kind := classify(job, record)] += 1
            if record["outcome"] == "failed":
                alike[kind, record["name"].partition("[")[0]].append(record)
        for (kind, name), same in alike.items():
            reason = same[0]["reason"].replace(f"{checkout}/", "")[: None if kind == "failed" else 200]
            details[kind].append(f"{path}::{name} x{len(same)}: {same[0].get('error', '')} {reason}")
    lines = [
        f"{group}: " + ", ".join(f"{n} {kind}" for kind, n in count.most_common()) for group, count in counts.items()
    ]
    for kind in sorted(details, key=lambda kind: kind != "failed"):
        lines += ["", f"## {kind}", *sorted(details[kind])]
    return "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=lambda text: pathlib.Path(text).resolve(), help="of tile-ai/tilelang")
    parser.add_argument(
        "--examples", type=pathlib.Path, metavar="TSV", help="examples to run: rows of path, ..., lowest target"
    )
    parser.add_argument("-k", default="", metavar="REGEX", help="only the files whose path matches")
    parser.add_argument("-j", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=int, default=20, help="seconds for a test; a script gets twice that")
    parser.add_argument("--deadline", type=int, default=170, help="seconds for the whole run")
    parser.add_argument("-o", type=pathlib.Path, default=pathlib.Path("upstream.txt"), help="the report")
    args = parser.parse_args()

    paths = []
    if args.examples:
        rows = [line.split("\t") for line in args.examples.read_text().splitlines() if not line.startswith("#")]
        paths = sorted({args.checkout / row[0] for row in rows if row[-1] in ("sm_75", "sm_80", "sm_89", "sm_90")})
    tests = [path for folder in TEST_FOLDERS for path in (args.checkout / "testing/python" / folder).glob("test_*.py")]
    paths += sorted(tests, key=lambda path: -path.stat().st_size)
    os.environ.update(OMP_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    os.environ.setdefault("TLC_TUNE_CONFIGS", "3")
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)
    tlc.standin.install()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TILELANG_CACHE_DIR"] = tempfile.tempdir = scratch
        jobs = [
            Job(path, pathlib.Path(scratch, f"{n}.log")) for n, path in enumerate(paths) if re.search(args.k, str(path))
        ]
        deadline = time.monotonic() + args.deadline
        unfinished = run_all(jobs, args.j, args.timeout, deadline)
        # Examples that ran out of memory beside others get the GPU to themselves.
        crowded = [job for job in jobs if job.records().get("(script)", {}).get("error") == "OutOfMemoryError"]
        run_all(crowded, 1, args.timeout, deadline)
        text = report(jobs, unfinished, args.checkout)
    args.o.write_text(text)
    print(text.partition("\n\n")[0])
    return 0


if __name__ == "__main__":
    sys.exit(main())
