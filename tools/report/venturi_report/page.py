"""Draws results on one page: a plot for each operation, and two for each file's codecs."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator

from .results import Results, Row, baseline, size_text, speed_up

Key = TypeVar("Key", bound=Hashable)
Panel = Callable[[Axes], None]

COLUMNS = 3
PANEL_INCHES = (4.0, 3.1)
LINE_INCHES = 0.19
LETTERS_A_LINE = 170
MARKERS = "osD^v<>PX"
# A file's name may have dollar signs.
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}


def grouped(rows: list[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups: dict[Key, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def series_of(row: Row) -> str:
    link = f"auto ({row['link']})" if row.get("asked_link") == "auto" else row["link"]
    place = f"{row['ranks']} ranks" + (", host memory" if row["memory"] == "host" else "")
    return f"{row['data']} on {link}, {place}, against {baseline(row)[0]}"


def style_of(number: int) -> Row:
    marker = MARKERS[number % len(MARKERS)]
    return {"color": f"C{number % 10}", "marker": marker, "markersize": 4}


def plot_operation(op: str, rows: list[Row], series: list[str], axes: Axes) -> None:
    for name, line in grouped(rows, series_of).items():
        line.sort(key=lambda row: row["bytes"])
        sizes = [row["bytes"] for row in line]
        axes.plot(sizes, [speed_up(row) for row in line], **style_of(series.index(name)))
    axes.axhline(1, color="black", linewidth=0.8, linestyle="--")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_locator(LogLocator(base=2, numticks=5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: size_text(size)))
    axes.set(title=op, xlabel="message size", ylabel="speed-up")
    axes.set_ylim(0, 1.1 * max(1, *map(speed_up, rows)))


def plot_codecs(row: Row, direction: str, axes: Axes) -> None:
    rate = f"{direction}_gbps"
    for number, codec in enumerate([{**row, "name": "Venturi"}, *row.get("peers", [])]):
        axes.scatter(
            codec[rate],
            codec["ratio"],
            label=codec["name"],
            marker=MARKERS[number % len(MARKERS)],
            color="grey" if number else "C3",
            zorder=2 if number else 3,
        )
    axes.axhline(1, color="black", linewidth=0.8, linestyle="--")
    axes.margins(0.12)
    axes.set_xlim(left=0)
    where = "CPU" if row["memory"] == "host" else "GPU"
    axes.set(title=f"{row['data']}, {size_text(row['bytes'])}, {where}", ylabel="ratio")
    axes.set_xlabel(f"{direction} rate (GB/s)")
    axes.legend(fontsize=7)


def panels_of(rows: list[Row], series: list[str]) -> list[Panel]:
    by_op = grouped(rows, lambda row: str(row["op"]))
    codecs = grouped(by_op.pop("codec", []), lambda row: (row["data"], row["memory"]))
    panels: list[Panel] = [partial(plot_operation, *item, series) for item in by_op.items()]
    for sizes in codecs.values():
        largest = max(sizes, key=lambda row: row["bytes"])
        panels += [partial(plot_codecs, largest, way) for way in ("encode", "decode")]
    return panels


def lines_of(results: Results) -> list[str]:
    wrong = sum(1 for row in results.rows if row["wrong"])
    verdict = f"{wrong} measurements had WRONG RESULTS." if wrong else "No result was wrong."
    notes = [*results.notes, verdict]
    return [line for note in notes for line in textwrap.wrap(note, LETTERS_A_LINE, max_lines=3)]


def draw(results: Results, paths: list[Path]) -> None:
    """Each path's extension is its format."""
    series = list(grouped([row for row in results.rows if row["op"] != "codec"], series_of))
    panels = panels_of(results.rows, series)
    lines = lines_of(results)
    panel_rows = math.ceil(len(panels) / COLUMNS)
    heights = [
        LINE_INCHES * len(lines) + 0.15,
        PANEL_INCHES[1] * panel_rows,
        LINE_INCHES * math.ceil(len(series) / 2) + 0.15,
    ]
    with rc_context(STYLE):
        figure = Figure(figsize=(PANEL_INCHES[0] * COLUMNS, sum(heights)), layout="constrained")
        parts = figure.add_gridspec(len(heights), height_ratios=heights)
        head, body, foot = (figure.add_subfigure(parts[i]) for i in range(len(heights)))
        head.text(0.01, 0.5, "\n".join(lines), verticalalignment="center", linespacing=1.4)
        grid = body.add_gridspec(panel_rows, COLUMNS)
        for number, panel in enumerate(panels):
            panel(body.add_subplot(grid[divmod(number, COLUMNS)]))
        if series:
            keys = [Line2D([], [], **style_of(number)) for number in range(len(series))]
            foot.legend(keys, series, loc="center left", ncol=2, frameon=False)
        for path in paths:
            figure.savefig(path, dpi=110)
