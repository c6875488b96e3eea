"""Runs the compiler over many programs in a process of its own, so that measuring can start with the first."""

import concurrent.futures
import dataclasses
import hashlib
import json
import multiprocessing
import os
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .model import Candidate, Case, Outcome, Program, Result

FUNCTION = "benchmarked"
LIMIT_SECONDS = 60


@dataclasses.dataclass(frozen=True)
class Built:
    succeeded: bool
    log: str
    library: str
    digest: str
    manifest: dict[str, Any]  # of the one function

    def kernels(self) -> list[dict[str, Any]]:
        fields = "threads", "shared_bytes", "registers", "spill_bytes", "cluster", "persistent"
        images = [image for variant in self.manifest["variants"] for image in variant["images"]]
        return [{field: kernel.get(field) for field in fields} for image in images for kernel in image["kernels"]]


class Builder:
    """The builds pass to other processes as files: a program's record appears, whole, when it is done."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.command, self.folder = command, folder

    def start(self, programs: Iterable[Program], jobs: int) -> multiprocessing.process.BaseProcess:
        unique = list({program.key: program for program in programs}.values())
        process = multiprocessing.get_context("fork").Process(target=self._build_all, args=(unique, jobs), daemon=True)
        process.start()
        return process

    def wait(self, program: Program) -> Built:
        record = self.folder / f"{program.key}.done"
        while not record.exists():
            time.sleep(0.01)
        return Built(**json.loads(record.read_text()))

    def result(self, case: Case) -> Result:
        """Waits for the case's builds, and says what became of them."""
        result, labels = Result(case.name, case.row), dict[tuple[str, ...], str]()
        for candidate in case.candidates:
            outcome = result.candidates[candidate.label] = self._outcome(candidate)
            if not outcome.failure:
                code = tuple(self.wait(program).digest for program in candidate.programs)
                outcome.same_as = labels.get(code, "")
                labels.setdefault(code, candidate.label)
        return result

    def _outcome(self, candidate: Candidate) -> Outcome:
        builds = [self.wait(program) for program in candidate.programs]
        if failed := [built for built in builds if not built.succeeded]:
            return Outcome(failure="build", detail=failed[0].log)
        warnings = [line for built in builds for line in built.log.splitlines() if "warning:" in line]
        return Outcome(warnings="\n".join(warnings), kernels=[kernel for built in builds for kernel in built.kernels()])

    def _build_all(self, programs: list[Program], jobs: int) -> None:
        os.nice(10)  # the process that feeds the GPU comes first
        with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
            list(pool.map(self._build, programs))

    def _build(self, program: Program) -> None:
        stem = self.folder / program.key
        library, manifest = stem.with_suffix(".so"), stem.with_suffix(".json")
        command = [*self.command, *program.arguments(), "--name", FUNCTION, "-o", str(library), "-o", str(manifest)]
        try:
            run = subprocess.run(command, capture_output=True, errors="replace", timeout=LIMIT_SECONDS, check=False)
            if run.returncode:
                built = Built(False, run.stderr or f"exit status {run.returncode}", "", "", {})
            else:
                digest = hashlib.sha256(library.read_bytes()).hexdigest()
                built = Built(True, run.stderr, str(library), digest, json.loads(manifest.read_text())["functions"][0])
        except (OSError, ValueError, LookupError, subprocess.TimeoutExpired) as error:
            built = Built(False, f"error: {type(error).__name__}: {str(error)[-200:]}", "", "", {})
        stem.with_suffix(".part").write_text(json.dumps(dataclasses.asdict(built)))
        stem.with_suffix(".part").rename(stem.with_suffix(".done"))
