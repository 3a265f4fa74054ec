"""What a sweep found, and its JSON file."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Row = dict[str, Any]
"""One line of `venturi bench --json`."""

NUMBER = (int, float)
COMMON_FIELDS = {"op": str, "data": str, "memory": str, "bytes": int, "ratio": NUMBER, "wrong": int}
CODEC_FIELDS = {"encode_gbps": NUMBER, "decode_gbps": NUMBER}
LINK_FIELDS = {"link": str, "ranks": int, "gbps": NUMBER, "plain_gbps": NUMBER}


class UsageError(Exception):
    """Its text is all that the user needs."""


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """How the rows were measured, and what could not be."""

    def save(self, path: Path) -> None:
        """An interruption leaves the file as it was."""
        draft = path.with_name(path.name + ".part")
        draft.write_text(json.dumps(asdict(self), indent=2) + "\n")
        os.replace(draft, path)

    def add_file(self, path: Path) -> None:
        """Takes what save() or `venturi bench --json` wrote."""
        try:
            found = json.loads(path.read_bytes())
            if isinstance(found, dict):
                self.notes += [str(note) for note in found.get("notes", [])]
                found = found.get("rows")
            self.rows += checked_rows(found)
        except (ValueError, TypeError) as error:
            raise UsageError(f"{path} has no results of `venturi bench`: {error}") from error


def checked_rows(found: object) -> list[Row]:
    if not isinstance(found, list) or not all(isinstance(row, dict) for row in found):
        raise ValueError("it is not a list of rows")
    for number, row in enumerate(found, 1):
        fields: Row = {
            **COMMON_FIELDS,
            **(CODEC_FIELDS if row.get("op") == "codec" else LINK_FIELDS),
        }
        for name, kind in fields.items():
            if not isinstance(row.get(name), kind):
                raise ValueError(f"row {number} has no valid '{name}'")
    return found


def baseline(row: Row) -> tuple[str, float]:
    """What the row is compared with, and that one's rate."""
    if row.get("peer_gbps"):
        return str(row["peer"]), float(row["peer_gbps"])
    return "codec none", float(row["plain_gbps"])


def speed_up(row: Row) -> float:
    return float(row["gbps"]) / baseline(row)[1]


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} GiB"
