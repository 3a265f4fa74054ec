"""Runs one job of `venturi bench` for each file, link and operation."""

import json
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .results import Results, Row, checked_rows, size_text, speed_up

# The launcher may start from a node without a GPU, so the codec runs under it too, on one rank.
RANK = "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${SLURM_PROCID:-0}}}}"
FIRST_RANK_ONLY = ["sh", "-c", f'[ "{RANK}" != 0 ] || exec "$@"', "sh"]


@dataclass(frozen=True)
class Job:
    op: str
    data: Path | None
    link: str | None = None

    def __str__(self) -> str:
        data = self.data.name if self.data else "generated data"
        return f"{self.op} of {data}" + (f" on {self.link}" if self.link else "")


@dataclass(frozen=True)
class Plan:
    launcher: list[str]
    command: Path
    jobs: list[Job]
    flags: list[str]
    """For every job."""
    sweep: list[str]
    largest: str
    timeout_seconds: float
    needs_every_link: bool

    def words(self, job: Job) -> list[str]:
        # The rows come by the standard output, since rank 0 may not see our files.
        bench = [str(self.command), "bench", job.op, "--json", "/dev/stdout", *self.flags]
        if job.data:
            bench += ["--data", str(job.data)]
        if job.link is None:
            return [*self.launcher, *FIRST_RANK_ONLY, *bench, "--bytes", self.largest]
        return [*self.launcher, *bench, "--link", job.link, *self.sweep]


class JobError(Exception):
    pass


class RefusalError(JobError):
    """The command itself gave the cause."""


def run_to_end(words: list[str], timeout_seconds: float) -> tuple[str, str]:
    """Returns the standard output and error."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, errors="replace"
    ) as process:
        try:
            return process.communicate(timeout=timeout_seconds)
        except subprocess.TimeoutExpired:
            raise JobError(f"it took more than {timeout_seconds:g} s (--timeout)") from None
        finally:
            # Asked, a launcher ends its ranks. Killed, it would leave them.
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def rows_in(output: str, errors: str) -> list[Row]:
    if listed := re.search(r"^\[$.*^\]$", output, re.MULTILINE | re.DOTALL):
        # A library's log may be mixed in.
        lines = [line for line in listed[0].splitlines() if re.match(r" |\[$|\]$", line)]
        try:
            return checked_rows(json.loads("".join(lines)))
        except ValueError as error:
            raise JobError(f"its results cannot be read: {error}") from error
    if ours := re.search(r"^venturi: (?!warning)(.*)", errors, re.MULTILINE):
        raise RefusalError(ours[1])
    said = [line for line in errors.splitlines() if re.search(r"\w", line) and line[0] != "#"]
    raise JobError(" ".join(said[:3]) or "it ended without results")


def outcome(rows: list[Row]) -> str:
    last = rows[-1]
    if any(row["wrong"] for row in rows):
        return "WRONG RESULTS"
    if last["op"] == "codec":
        return f"ratio {last['ratio']:.3f}, encoded at {last['encode_gbps']:.4g} GB/s"
    return f"{speed_up(last):.2f}x at {size_text(last['bytes'])}"


def run(plan: Plan, results: Results, save: Callable[[], None]) -> bool:
    """Goes on after a job that fails, and saves after each. Returns whether none failed."""
    missing_links: set[str | None] = set()
    refused_data: set[Path | None] = set()
    succeeded = True
    for number, job in enumerate(plan.jobs, 1):
        print(f"[{number}/{len(plan.jobs)}] {job}: ", end="", flush=True)
        if job.link in missing_links or job.data in refused_data:
            print("skipped")
            continue
        start = time.monotonic()
        try:
            rows = rows_in(*run_to_end(plan.words(job), plan.timeout_seconds))
            results.rows += [{**row, "asked_link": job.link} if job.link else row for row in rows]
            print(f"{outcome(rows)} ({time.monotonic() - start:.0f} s)")
        except JobError as error:
            if job.op == "codec" and isinstance(error, RefusalError):
                refused_data.add(job.data)
            if missing := re.search(f"the {job.link} link cannot be had.*", str(error)):
                missing_links.add(job.link)
                results.notes.append(f"Not measured: {missing[0]}")
            else:
                results.notes.append(f"FAILED: {job}: {error}")
            succeeded = succeeded and bool(missing) and not plan.needs_every_link
            print(missing[0] if missing else f"FAILED: {error}")
        save()
    return succeeded
