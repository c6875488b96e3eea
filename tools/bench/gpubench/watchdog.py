"""Runs cases in a child process, and replaces that process when a kernel hangs or faults.

The parent imports PyTorch but never touches the GPU, so a fork of it is ready in the time that a context takes.
"""

import argparse
import collections
import multiprocessing
import os
import time
import traceback
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

import torch

from .build import Builder
from .measure import SETUP_SECONDS, Measurement
from .model import Case, Result

CRASHES_PER_SOURCE = 3  # then its other cases are skipped: each crash costs seconds, and says nothing new


def serve(pipe: Connection, builder: Builder, options: argparse.Namespace) -> None:
    try:
        machine = "cpu"
        if not options.rehearse:
            torch.set_default_device("cuda")
            torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
            torch.autograd.set_multithreading_enabled(False)
            machine = torch.cuda.get_device_name()
        pipe.send(("machine", f"{machine}, PyTorch {torch.__version__}"))
        while True:
            case, result = pipe.recv()
            measurement = Measurement(case, result, builder, lambda *step: pipe.send(("step", *step)))
            measurement.run(options.seconds, options.triton)
            del measurement
            pipe.send(("result", result))
            if not options.rehearse and torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[0]:
                torch.cuda.empty_cache()
    except Exception as error:  # noqa: BLE001 - the device may be lost, so whatever it was ends this process
        summary = f"error: {type(error).__name__}: {(str(error).splitlines() or [''])[0]}"
        pipe.send(("crash", f"{summary}\n{traceback.format_exc()}"))
    os._exit(1)


class Watchdog:
    def __init__(self, builder: Builder, options: argparse.Namespace, deadline: float) -> None:
        self.builder, self.options, self.deadline = builder, options, deadline
        self.machine = ""
        self.crashes = collections.Counter[str]()
        self.worker: Any = None
        self._start()

    def measure(self, cases: Sequence[Case]) -> Iterator[Result]:
        try:
            for case in cases:
                started = time.monotonic()
                if started > self.deadline:
                    yield Result(case.name, case.row, failure="out of time")
                    continue
                result = self._measure(case)
                result.seconds = time.monotonic() - started
                yield result
        finally:
            self._stop()

    def _start(self) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.worker = context.Process(target=serve, args=(theirs, self.builder, self.options), daemon=True)
        self.worker.start()
        theirs.close()

    def _stop(self) -> None:
        self.worker.kill()
        self.worker.join(10)

    def _measure(self, case: Case) -> Result:
        result, source = self.builder.result(case), str(case.candidates[0].programs[0].source)
        result.graphs = not self.options.rehearse
        while pending := [each for each in result.candidates.values() if not (each.failure or each.same_as)]:
            if self.crashes[source] >= CRASHES_PER_SOURCE or time.monotonic() > self.deadline:
                for outcome in pending:
                    outcome.failure = "skipped"
                break
            reply = self._ask(case, result)
            if isinstance(reply, Result):
                return reply
            step, label, failure, detail = reply
            self._stop()
            self._start()
            if step == "capture" and result.graphs:
                result.graphs = False
                print(f"{case.name}: timed without graphs, since {label or 'a peer'}: {detail.splitlines()[0][:200]}")
                continue
            self.crashes[source] += 1
            if not label:
                result.failure = f"{failure} in the {step}: {detail}"
                break
            result.candidates[label].failure, result.candidates[label].detail = failure, detail
        return result

    def _ask(self, case: Case, result: Result) -> Result | tuple[str, str, str, str]:
        """The finished result; or the last step announced, its candidate, and how the worker was lost."""
        step, label, limit = "start", "", float(SETUP_SECONDS)
        try:
            self.pipe.send((case, result))
            while self.pipe.poll(limit):
                kind, *data = self.pipe.recv()
                if kind == "result":
                    finished: Result = data[0]
                    return finished
                if kind == "crash":
                    return step, label, "fault", data[0]
                if kind == "machine":
                    self.machine = data[0]
                else:
                    step, label, limit = data
        except (EOFError, OSError):
            self.worker.join(1)
            return step, label, "fault", f"the process ended with status {self.worker.exitcode}"
        return step, label, "hang", f"no answer in {limit:.1f} s"
