"""Checks the trace of a send from rank 0 to rank 1. Arguments: the file, and the bytes sent."""

import itertools
import json
import sys
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text())["traceEvents"]
size = int(sys.argv[2])
names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
slices = [e for e in events if e["ph"] == "X"]


def total(rank, stage):
    return sum(
        e["args"]["bytes"]
        for e in slices
        if names[e["pid"], 0] == f"rank {rank}" and e["name"] == stage
    )


assert total(0, "encode") == total(1, "decode") == size
assert total(1, "encode") == total(0, "decode") == 0
assert size / 2 < total(0, "transfer") < size * 3 / 4
assert all(e["ts"] >= 0 and e["dur"] >= 0 for e in slices)
for track, stage in names.items():
    on_track = [e for e in slices if (e["pid"], e["tid"]) == track]
    assert all(e["name"] == stage for e in on_track)
    for earlier, later in itertools.pairwise(on_track):
        assert earlier["ts"] + earlier["dur"] <= later["ts"] + 1e-6
