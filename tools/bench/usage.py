"""Runs a command, and measures what it takes."""

import dataclasses
import os
import resource
import subprocess
import tempfile
import time


@dataclasses.dataclass(frozen=True)
class Usage:
    status: int
    """Negative for a signal."""
    seconds: float
    """Of CPU time."""
    elapsed: float
    """Seconds by the clock."""
    megabytes: float
    errors: str


def usage_of(command: list[str], most_seconds: int) -> Usage:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, preexec_fn=limit)
        _, status, used = os.wait4(process.pid, 0)
        log.seek(0)
        seconds, elapsed = used.ru_utime + used.ru_stime, time.monotonic() - start
        return Usage(os.waitstatus_to_exitcode(status), seconds, elapsed, used.ru_maxrss / 1024, log.read())
