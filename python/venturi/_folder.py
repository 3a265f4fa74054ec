"""Updates in a folder that one process writes and others read. docs/python.md has the format."""

import contextlib
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ._buckets import Layout
from ._native import Error

VERSION = 1
_NAME = re.compile(r"(\d{10})\.(full|delta)\.zip(\.part)?")
_MOST_MANIFEST_BYTES = 256 << 20
# What a file that is still arriving, or was pruned meanwhile, can raise.
_NOT_WHOLE = (
    FileNotFoundError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _listing(folder: Path) -> list[tuple[int, str, Path]]:
    """By step. The kind of an unfinished file is "part"."""
    paths = list(folder.iterdir()) if folder.exists() else []
    found = ((_NAME.fullmatch(path.name), path) for path in paths)
    return sorted((int(m[1]), "part" if m[3] else m[2], path) for m, path in found if m)


def last_step(folder: Path, kind: str | None = None) -> int:
    """0 if there is none."""
    kinds = [kind] if kind else ["full", "delta"]
    return max((step for step, of, _ in _listing(folder) if of in kinds), default=0)


def write(
    folder: Path,
    step: int,
    state: str,
    parent: str | None,
    layout: Layout,
    frames: Iterable[memoryview],
) -> None:
    """The update leads to `state` from `parent`, or without one from anything."""
    path = folder / f"{step:010}.{'delta' if parent else 'full'}.zip"
    part = path.with_name(path.name + ".part")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with part.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for number, frame in enumerate(frames):
                    with archive.open(str(number), "w", force_zip64=True) as member:
                        member.write(frame)
                manifest = {"version": VERSION, "state": state, "parent": parent, "layout": layout}
                archive.writestr("manifest.json", json.dumps(manifest))
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def prune(folder: Path) -> None:
    """Keeps what starts with the full update before the last, which a reader may be at."""
    listing = _listing(folder)
    first = min([step for step, kind, _ in listing if kind == "full"][-2:], default=0)
    for step, kind, path in listing:
        if step < first or kind == "part":
            path.unlink(missing_ok=True)


@dataclass
class Update:
    step: int
    state: str
    parent: str | None
    layout: Layout
    archive: zipfile.ZipFile
    _is_whole: bool | None = None

    def is_whole(self) -> bool:
        """By the CRC of each frame."""
        if self._is_whole is None:
            try:
                self._is_whole = self.archive.testzip() is None
            except (*_NOT_WHOLE, OSError):
                self._is_whole = False
        return self._is_whole

    def frame(self, number: int) -> bytearray:
        return bytearray(self.archive.read(str(number)))


def _open(step: int, path: Path, stack: contextlib.ExitStack) -> Update | None:
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
        is_plain = all(each.compress_type == zipfile.ZIP_STORED for each in archive.infolist())
        # The manifest is last, so a directory that has lost its end lacks that.
        names = [*map(str, range(len(archive.infolist()) - 1)), "manifest.json"]
        if not is_plain or archive.namelist() != names:
            return None
        if archive.getinfo("manifest.json").file_size > _MOST_MANIFEST_BYTES:
            return None
        manifest = json.loads(archive.read("manifest.json"))
        version = manifest["version"]
        if version == VERSION:
            layout = [(name, dtype, shape) for name, dtype, shape in manifest["layout"]]
            return Update(step, manifest["state"], manifest["parent"], layout, archive)
    except PermissionError:
        raise
    except (*_NOT_WHOLE, OSError):
        return None
    raise Error(f"{path} has version {version}, which this release does not know")


@contextlib.contextmanager
def open_updates(folder: Path) -> Iterator[list[Update]]:
    """The newest first. They stay open, so pruning does not take them away."""
    with contextlib.ExitStack() as stack:
        listed = (entry for entry in reversed(_listing(folder)) if entry[1] != "part")
        opened = (_open(step, path, stack) for step, _, path in listed)
        yield [update for update in opened if update]


def way_forward(updates: list[Update], state: str | None) -> list[Update]:
    """Whole updates that lead from `state` as far as any do. It prefers deltas to a full one."""
    deltas = {update.state: update for update in updates if update.parent}
    fulls = {update.state: update for update in updates if not update.parent}
    for goal in dict.fromkeys(update.state for update in updates):
        way: list[Update] = []
        starts: list[list[Update]] = []
        at: str | None = goal
        while at is not None and at != state and len(way) <= len(deltas):
            if at in fulls:
                starts.append([fulls[at], *way])
            if at not in deltas:
                break
            way.insert(0, deltas[at])
            at = way[0].parent
        for each in [way, *starts] if at == state else starts:
            if all(update.is_whole() for update in each):
                return each
    return []
