"""The command line of venturi-report."""

import argparse
import datetime
import importlib.util
import shlex
import shutil
import sys
from pathlib import Path

from . import sweep
from .results import Results, UsageError

OPERATIONS = (
    "send sendrecv allreduce allgather reducescatter alltoall alltoallv broadcast "
    "reduce gather scatter"
).split()
USUAL_OPERATIONS = ["send", "allreduce", "allgather", "reducescatter", "alltoall"]
LINKS = ["auto", "p2p", "shm", "ucx", "nccl", "mpi"]
EXIT_WRONG, EXIT_ERROR, EXIT_INTERRUPTED = 1, 2, 130


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="venturi-report",
        usage="%(prog)s OUT [OPTION...] [-- LAUNCHER...]",
        description="Sweeps sizes, operations and links with `venturi bench`, and writes "
        "results.json, report.pdf and report.png into the folder OUT.",
        epilog="The launcher is `mpirun -np 2` by default. Example: venturi-report results "
        "--data grad.bf16 -- mpirun -np 16 --hostfile hosts",
    )
    add = parser.add_argument
    add("out", metavar="OUT", type=Path, help="a folder that has no results yet")
    files = "raw arrays, .npy or .safetensors that every rank can read (default: generated data)"
    add("--data", metavar="FILE", type=Path, nargs="+", action="extend", help=files)
    add("--type", help="as `venturi bench` takes it (default: by each file's extension or header)")
    add(
        "--ops",
        metavar="OP",
        nargs="+",
        type=str.lower,
        choices=OPERATIONS,
        default=USUAL_OPERATIONS,
        help=f"of {', '.join(OPERATIONS)} (default: {' '.join(USUAL_OPERATIONS)})",
    )
    links = f"of {', '.join(LINKS)} (default: each that can be had)"
    add("--links", metavar="LINK", nargs="+", type=str.lower, choices=LINKS, help=links)
    add("-b", "--minbytes", metavar="SIZE", default="64K", help="the first size (default: 64K)")
    add("-e", "--maxbytes", metavar="SIZE", default="256M", help="the last size (default: 256M)")
    add("-f", "--stepfactor", metavar="N", default="4", help="the factor between them (default: 4)")
    add("-n", "--runs", metavar="N", default="3", help="timed runs of each (default: 3)")
    add("--memory", help="device or host (default: device, if there is one)")
    add("--timeout", metavar="SECONDS", type=float, default=900, help="of a job (default: 900)")
    add("--note", metavar="TEXT", action="append", default=[], help="a line for the page's head")
    sources = "measure nothing, and draw these results, or files from `venturi bench --json`"
    add("--from", metavar="JSON", dest="sources", type=Path, nargs="+", help=sources)
    return parser


def make_plan(arguments: argparse.Namespace, launcher: list[str]) -> sweep.Plan:
    if not shutil.which(launcher[0]):
        raise UsageError(f"the launcher '{launcher[0]}' cannot be found")
    if not 0 < arguments.timeout < 1e6:
        raise UsageError("--timeout must be above 0 and below a million seconds")
    files = [path.absolute() for path in arguments.data or []]
    for path in files:
        path.open("rb").close()
    if len({path.name for path in files}) < len(files):
        raise UsageError("two data files have the same name, by which the results tell them apart")
    jobs: list[sweep.Job] = []
    for data in files or [None]:
        jobs.append(sweep.Job("codec", data))
        jobs += [
            sweep.Job(op, data, link) for link in arguments.links or LINKS for op in arguments.ops
        ]
    flags = ["--runs", arguments.runs]
    for flag in ("type", "memory"):
        if value := getattr(arguments, flag):
            flags += [f"--{flag}", value]
    return sweep.Plan(
        launcher=launcher,
        command=Path(sys.argv[0]).resolve().with_name("venturi"),
        jobs=list(dict.fromkeys(jobs)),
        flags=flags,
        sweep=["-b", arguments.minbytes, "-e", arguments.maxbytes, "-f", arguments.stepfactor],
        largest=arguments.maxbytes,
        timeout_seconds=arguments.timeout,
        needs_every_link=arguments.links is not None,
    )


def measure(plan: sweep.Plan, results: Results, out: Path) -> int:
    path = out / "results.json"
    if path.exists():
        raise UsageError(f"{path} exists already; name another folder, or draw it with --from")
    out.mkdir(parents=True, exist_ok=True)
    results.notes.append(f"Measured on {datetime.date.today()} under: {shlex.join(plan.launcher)}")
    try:
        results.save(path)
        return 0 if sweep.run(plan, results, lambda: results.save(path)) else EXIT_ERROR
    except KeyboardInterrupt:
        print("interrupted")
        results.notes.append("The sweep was interrupted.")
        results.save(path)
        return EXIT_INTERRUPTED
    finally:
        if not results.rows:
            path.unlink(missing_ok=True)


def draw(results: Results, out: Path) -> None:
    if not results.rows:
        raise UsageError("there are no results to draw")
    if not importlib.util.find_spec("matplotlib"):
        raise UsageError("the page needs matplotlib; install it, and draw the JSON with --from")
    from . import page

    out.mkdir(parents=True, exist_ok=True)
    page.draw(results, [out / "report.pdf", out / "report.png"])
    print(f"The report is {out / 'report.pdf'}")


def main() -> int:
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    arguments = make_parser().parse_args(words[:end])
    results = Results(notes=arguments.note)
    try:
        code = 0
        for source in arguments.sources or []:
            results.add_file(source)
        if not arguments.sources:
            plan = make_plan(arguments, words[end + 1 :] or ["mpirun", "-np", "2"])
            code = measure(plan, results, arguments.out)
        draw(results, arguments.out)
    except (UsageError, OSError) as error:
        print(f"venturi-report: {error}", file=sys.stderr)
        code = EXIT_ERROR
    return EXIT_WRONG if any(row["wrong"] for row in results.rows) else code
