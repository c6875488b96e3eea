#!/usr/bin/env python3
"""Runs TileLang's own examples and tests through the package, and writes the counts and the reasons for failures.

A job is one test file, or one example run as a script. The jobs are forked from a process that has imported PyTorch.
A test that crashes, hangs or spoils the GPU context costs only itself: the rest of its file goes on in a new process.
"""

import argparse
import collections
import contextlib
import dataclasses
import json
import os
import pathlib
import re
import runpy
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import pytest
import torch

import tlc.kernel
import tlc.standin
from tlc.standin import jit

TEST_FOLDERS = ("kernel", "language", "issue")
CHECKS = re.compile(
    r"assert_close|allclose|assert_similar|assert_tensors_similar|assert_equal|^\s*assert .*(diff|torch\.)",
    re.MULTILINE,
)
Record = dict[str, Any]


class Recorder:
    """Appends a line when a test starts and when it ends, so that the parent knows which one killed the process."""

    def __init__(self, log: pathlib.Path, done: set[str], seconds: int) -> None:
        self.log, self.done, self.seconds = log, done, seconds
        self.current: Record = {}
        for owner, method, flag in (
            (tlc.kernel.Kernel, "launch", "launched"),
            (jit.JITKernel, "get_kernel_source", "read_source"),
        ):
            self._watch(owner, method, flag)

    def _watch(self, owner: type, method: str, flag: str) -> None:
        original = getattr(owner, method)

        def watched(*args: Any, **kwargs: Any) -> Any:
            self.current[flag] = True
            return original(*args, **kwargs)

        setattr(owner, method, watched)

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

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.name not in self.done]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            with self.test("(import)"):
                self.fail(ImportError(report.longreprtext.splitlines()[-1]), "")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        with self.test(item.name):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = yield
        if report.skipped:
            self.current["outcome"] = "skipped"
        elif report.failed and call.excinfo:
            own = [entry for entry in call.excinfo.traceback if entry.path == item.path]
            self.fail(call.excinfo.value, str(own[-1].statement).strip() if own else "")
        return report


@dataclasses.dataclass
class Job:
    path: pathlib.Path
    log: pathlib.Path

    @property
    def is_script(self) -> bool:
        return not self.path.name.startswith("test_")

    def records(self) -> dict[str, Record]:
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return {record["name"]: record for record in map(json.loads, lines)}

    def run(self, seconds: int) -> NoReturn:
        """In a forked process."""
        os.setpgid(0, 0)
        os.chdir(self.log.parent)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        sys.path.insert(0, str(self.path.parent))
        recorder = Recorder(self.log, set(self.records()), seconds * (2 if self.is_script else 1))
        if self.is_script:
            sys.argv = [str(self.path)]
            with recorder.test("(script)"):
                try:
                    runpy.run_path(str(self.path), run_name="__main__")
                except (Exception, SystemExit) as problem:  # noqa: BLE001
                    if getattr(problem, "code", 1):
                        recorder.fail(problem, "")
        else:
            pytest.main(
                [str(self.path), "-q", "--tb=line", "-p", "no:cacheprovider", "-c", os.devnull], plugins=[recorder]
            )
        os._exit(0)


def run_all(jobs: list[Job], args: argparse.Namespace) -> list[Job]:
    """Gives the jobs that the deadline cut short."""
    waiting, deadline = collections.deque(jobs), time.monotonic() + args.deadline
    running: dict[int, tuple[Job, int]] = {}
    while (waiting or running) and time.monotonic() < deadline:
        if waiting and len(running) < args.j:
            job = waiting.popleft()
            before = len(job.records())
            running[os.fork() or job.run(args.timeout)] = job, before
            continue
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            time.sleep(0.02)
            continue
        job, before = running.pop(pid)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)  # A compiler that it left running.
        if status != 0 and not job.is_script and len(job.records()) > before:
            waiting.append(job)
    for pid in running:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
    return [job for job, _ in running.values()] + list(waiting)


def classify(job: Job, record: Record) -> str:
    """Only "passed" and "failed" count. A failure counts unless it plainly is not about a kernel's numbers."""
    error, reason = record.get("error"), record["reason"]
    if record["outcome"] == "skipped":
        return "skipped"
    if record["outcome"] == "passed":
        checks = not job.is_script or CHECKS.search(job.path.read_text())
        return "passed" if record.get("launched") and checks else "passed with no launch or no check"
    if error == "ModuleNotFoundError" or "No module named" in reason:
        return "needs a missing package"
    if error == "Unsupported" and not job.is_script:
        return "uses TVM or TileLang's insides"
    if error == "AssertionError" and record.get("read_source") and not re.search(r"torch\.|close", record["statement"]):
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
            records = records[:-1]
        group = "tests" if path.parts[0] == "testing" else "examples as scripts" if job.is_script else "examples' tests"
        alike: dict[tuple[str, str], list[Record]] = collections.defaultdict(list)
        for record in records:
            counts[group][kind := classify(job, record)] += 1
            if record["outcome"] == "failed":
                alike[kind, record["name"].partition("[")[0]].append(record)
        for (kind, name), same in alike.items():
            reason = same[0]["reason"].replace(f"{checkout}/", "")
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
    paths = sorted(tests, key=lambda path: -path.stat().st_size) + paths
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
        text = report(jobs, run_all(jobs, args), args.checkout)
    args.o.write_text(text)
    print(text.partition("\n\n")[0])
    return 0


if __name__ == "__main__":
    sys.exit(main())
