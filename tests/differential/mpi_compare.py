#!/usr/bin/env python3
"""Runs generated MPI programs alone and under `venturi run`, and compares what they observe.

With TEST_MEMORY=device, most buffers under `venturi run` are on the GPU.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

RANKS = Path(__file__).resolve().parents[2] / "scripts" / "ranks"
LEAST_SHARE = 0.25  # It is about 0.6, but a rank that is short of a core answers late.
DETERMINISTIC = "VENTURI_DETERMINISTIC=1"  # On one machine, it takes only reductions.
TRIAL = "VENTURI_VERDICT=auto"  # It may find that nothing gains.


@dataclass(frozen=True)
class Placement:
    ranks: int
    hosts: int
    setting: str = ""

    def __str__(self) -> str:
        return f"{self.ranks} ranks on {self.hosts} hosts {self.setting}".strip()


# A seed's remainder chooses one, so even seeds have one host and odd ones several.
PLACEMENTS = [
    Placement(2, 1, "VENTURI_LINK=mpi"),
    Placement(2, 2),
    Placement(3, 1, "VENTURI_LINK=mpi"),
    Placement(3, 2, "VENTURI_VERDICT=all=0,reduce=never,broadcast=256K,send=64K"),
    Placement(4, 1, "VENTURI_LINK=mpi"),
    Placement(4, 2),
    Placement(3, 1, DETERMINISTIC),
    Placement(4, 4, TRIAL),
]


@dataclass
class Run:
    """Each rank's transcript maps a step's name and a verb to a text."""

    transcripts: list[dict[tuple[str, str], str]]
    output: str
    failure: str | None

    def last_steps(self) -> str:
        steps = [list(transcript.items())[-1:] for transcript in self.transcripts]
        return "".join(
            f"\n  rank {rank}, last: seed {name} {verb} {text}"
            for rank, last in enumerate(steps)
            for (name, verb), text in last
        )

    def total(self, pattern: str) -> float:
        return sum(float(number) for number in re.findall(pattern, self.output))

    def share_of_messages(self) -> float:
        """How much of the large messages that cross a link was compressed, by the summaries."""
        large = compressed = 0.0
        row = r"run:   send +\d+ +([\d.]+) +\d+ +([\d.]+) .*\n((?:.*run:     \d+ forwarded .*\n)*)"
        for seen, taken, reasons in re.findall(row, self.output):
            never = re.findall(r"\(([\d.]+) MiB\): (?:too small|within one machine)", reasons)
            large += float(seen) - sum(map(float, never))
            compressed += float(taken)
        return compressed / large if large > 0 else 0


def read_transcript(path: Path) -> dict[tuple[str, str], str]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {(name, verb): text for name, verb, text in (line.split(" ", 2) for line in lines)}


def await_job(job: subprocess.Popen[bytes], paths: list[Path], patience: float) -> str | None:
    written, since = -1, time.monotonic()
    while time.monotonic() - since < patience:
        try:
            code = job.wait(timeout=0.5)
        except subprocess.TimeoutExpired:
            now = sum(path.stat().st_size for path in paths if path.exists())
            if now != written:
                written, since = now, time.monotonic()
        else:
            return f"exits with {code}" if code != 0 else None
    os.killpg(job.pid, signal.SIGTERM)
    job.wait()
    return "hangs"


def run_job(options: argparse.Namespace, placement: Placement, seeds: range, ours: bool) -> Run:
    # The rate and the verdict keep a machine with a fast network from forwarding everything.
    environment = dict(os.environ, VENTURI_LINK_GBPS="1", VENTURI_VERDICT="0", VENTURI_LOG="warn")
    if placement.setting:
        name, value = placement.setting.split("=", 1)
        environment[name] = value
    if not ours or options.stock:
        environment["TEST_MEMORY"] = "host"  # The stock MPI need not be CUDA-aware.
    command = [RANKS, "-n", placement.ranks, "--hosts", placement.hosts]
    command += ["--mpich"] if options.mpich else []
    command += [] if environment.get("TEST_MEMORY") == "device" else ["--no-mps"]
    command += [options.venturi, "run"] if ours and not options.stock else []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        command += [options.program, folder, seeds.start, seeds.stop, seeds.step]
        job = subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        paths = [Path(folder, str(rank)) for rank in range(placement.ranks)]
        failure = await_job(job, paths, options.patience)
        output.seek(0)
        text = output.read().decode(errors="replace")
        return Run([read_transcript(path) for path in paths], text, failure)


def differences(stock: Run, ours: Run) -> list[str]:
    found = []
    for rank, (theirs, own) in enumerate(zip(stock.transcripts, ours.transcripts, strict=True)):
        for name, verb in theirs | own:
            right, given = theirs.get((name, verb)), own.get((name, verb))
            if verb != "gives" or given == right or (given is None and ours.failure):
                continue
            if given is None or given != theirs.get((name, "may-give")):
                found.append(
                    f"seed {name}, rank {rank}: {theirs.get((name, 'does'))}\n"
                    f"  stock: {right}\n  ours:  {given}"
                )
    return found


def compare(options: argparse.Namespace, placement: Placement, seeds: range) -> bool:
    stock = run_job(options, placement, seeds, ours=False)
    if stock.failure:
        print(f"{placement}: the stock MPI {stock.failure}{stock.last_steps()}\n{stock.output}")
        return False
    ours = run_job(options, placement, seeds, ours=True)
    if options.seed is not None:
        for rank, transcript in enumerate(ours.transcripts):
            for (name, verb), text in transcript.items():
                print(f"rank {rank}: {name} {verb} {text}")
    faults = differences(stock, ours)
    compressed = ours.total(r", (\d+) compressed")
    saved = ours.total(r"; saved ([\d.]+) MiB")
    share = ours.share_of_messages()
    expects_gain = options.seed is None and not options.stock
    if ours.failure:
        faults.insert(0, f"under venturi run it {ours.failure}{ours.last_steps()}\n{ours.output}")
    elif placement.setting == TRIAL:
        if expects_gain and "VENTURI_VERDICT=" not in ours.output:
            faults.insert(0, f"there was no trial\n{ours.output}")
    elif expects_gain and (compressed < len(seeds) / 2 or saved <= 0):
        faults.insert(0, f"too little was compressed\n{ours.output}")
    elif expects_gain and placement.setting != DETERMINISTIC and share < LEAST_SHARE:
        faults.append(f"too few of the large messages were compressed\n{ours.output}")
    print(
        f"{placement}: {len(seeds)} programs, {compressed:.0f} calls compressed, "
        f"{saved:.0f} MiB saved, {share:.0%} of large messages' bytes compressed, "
        f"{len(faults)} differences",
        *faults[:5],
        sep="\n",
        flush=True,
    )
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venturi", help="the command")
    parser.add_argument("program", help="venturi_mpi_generated_KIND")
    parser.add_argument("--mpich", action="store_true", help="the program is linked with MPICH")
    parser.add_argument("--stock", action="store_true", help="compare two runs without Venturi")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000, help="how many programs")
    parser.add_argument("--seed", type=int, help="run only this program, and print it")
    parser.add_argument("--patience", type=float, default=60, help="seconds that count as a hang")
    options = parser.parse_args()
    if os.environ.get("TEST_MEMORY") == "device" and subprocess.call([options.program]) == 77:
        print("Skipped: no GPU")
        return 77
    first, count = (options.first, options.count) if options.seed is None else (options.seed, 1)
    seeds = range(first, first + count)
    stride = len(PLACEMENTS)
    results = [
        compare(options, PLACEMENTS[seed % stride], range(seed, seeds.stop, stride))
        for seed in seeds[:stride]
    ]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
