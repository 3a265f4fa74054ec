"""Keeps other processes' tensors equal to a trainer's, by sending only what changed."""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch.distributed as dist

from . import _folder
from ._buckets import Bucket, Layout, arrange, difference
from ._codec import compress
from ._native import Error, WrongBaseError

__all__ = ["WeightSync"]


@dataclass
class _Sent:
    """The trainer's copy of what it last sent one way."""

    layout: Layout = field(default_factory=list)
    buckets: dict[int, torch.Tensor] = field(default_factory=dict)
    state: str | None = None
    step: int = 0

    def start(self, layout: Layout) -> None:
        if layout != self.layout:
            self.layout, self.buckets, self.state = layout, {}, None

    def advance(self, number: int, bucket: Bucket) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Returns the bucket's contents, and those that it had before."""
        base = self.buckets.get(number)
        self.buckets[number] = bucket.gather()
        return self.buckets[number], None if base is None else base.to(bucket.device)


class _Group:
    """The messages of one broadcast."""

    def __init__(self, group: dist.ProcessGroup | None, source: int, device: torch.device) -> None:
        self._group, self._source, self._device = group, source, device

    def greatest(self, numbers: list[int]) -> list[int]:
        tensor = torch.tensor(numbers, dtype=torch.int64, device=self._device)
        dist.all_reduce(tensor, dist.ReduceOp.MAX, self._group)
        return list(tensor.tolist())

    def check_layouts(self, layout: Layout) -> None:
        digest = int.from_bytes(hashlib.sha256(repr(layout).encode()).digest()[:7], "little")
        if self.greatest([digest, -digest]) == [digest, -digest]:
            return
        layouts: list[Layout] = [[]] * dist.get_world_size(self._group)
        dist.all_gather_object(layouts, layout, self._group)
        ranks = dist.get_process_group_ranks(self._group or dist.group.WORLD)
        for rank, theirs in zip(ranks, layouts, strict=True):
            if found := difference(theirs, layouts[ranks.index(self._source)]):
                raise Error(f"rank {rank} has other tensors: {found}")

    def send(self, frame: torch.Tensor, *, is_delta: bool) -> None:
        header = torch.tensor([len(frame), is_delta], dtype=torch.int64, device=self._device)
        dist.broadcast(header, self._source, self._group)
        dist.broadcast(frame.to(self._device), self._source, self._group)

    def receive(self) -> tuple[torch.Tensor, bool]:
        header = torch.empty(2, dtype=torch.int64, device=self._device)
        dist.broadcast(header, self._source, self._group)
        size, is_delta = header.tolist()
        frame = torch.empty(size, dtype=torch.uint8, device=self._device)
        dist.broadcast(frame, self._source, self._group)
        return frame, bool(is_delta)


class WeightSync:
    """One for the trainer, and one for each receiver, whose tensors it changes in place.

    `tensors` is a mapping, which is looked at anew in each call, or pairs of a name and a tensor.
    With a `dtype`, the floating-point ones travel as that. All must agree in the names, the shapes
    and the types that travel.
    """

    def __init__(
        self,
        tensors: Mapping[str, torch.Tensor] | Iterable[tuple[str, torch.Tensor]],
        dtype: torch.dtype | None = None,
    ) -> None:
        self._tensors = tensors if isinstance(tensors, Mapping) else dict(tensors)
        self._dtype = dtype
        self._sent: dict[Path | None, _Sent] = {}
        self._pulled: tuple[str, int] | None = None

    def _arrange(self) -> tuple[Layout, list[Bucket]]:
        if not self._tensors:
            raise Error("there are no tensors")
        return arrange(self._tensors, self._dtype)

    def broadcast(self, src: int = 0, group: dist.ProcessGroup | None = None) -> int:
        """Every rank of the group calls it, and gets the tensors of the global rank `src`.

        What any receiver has no base for then goes in full. Returns the bytes of the frames.
        """
        layout, buckets = self._arrange()
        is_on_nccl = dist.get_backend(group) == "nccl" and buckets[0].device.type == "cpu"
        messages = _Group(group, src, torch.device("cuda") if is_on_nccl else buckets[0].device)
        messages.check_layouts(layout)
        with torch.no_grad():
            if dist.get_rank() == src:
                return self._send(messages, layout, buckets)
            self._pulled = None
            return self._receive(messages, buckets)

    def _send(self, messages: _Group, layout: Layout, buckets: list[Bucket]) -> int:
        sent = self._sent.setdefault(None, _Sent())
        sent.start(layout)
        total = 0
        for number, bucket in enumerate(buckets):
            contents, base = sent.advance(number, bucket)
            frame = compress(contents, base)
            messages.send(frame, is_delta=base is not None)
            total += len(frame)
        for number, is_missed in enumerate(messages.greatest([0] * len(buckets))):
            if is_missed:
                frame = compress(sent.buckets[number])
                messages.send(frame, is_delta=False)
                total += len(frame)
        return total

    @staticmethod
    def _receive(messages: _Group, buckets: list[Bucket]) -> int:
        missed = [0] * len(buckets)
        total = 0
        for number, bucket in enumerate(buckets):
            frame, is_delta = messages.receive()
            total += len(frame)
            try:
                bucket.apply(frame, is_delta=is_delta)
            except WrongBaseError:
                missed[number] = 1
        for bucket, by_us, by_any in zip(buckets, missed, messages.greatest(missed), strict=True):
            if by_any:
                frame, _ = messages.receive()
                total += len(frame)
                if by_us:
                    bucket.apply(frame, is_delta=False)
        return total

    def publish(self, folder: str | os.PathLike[str], full_every: int = 32) -> int:
        """Writes the tensors to the folder as its next step, and returns that step's number.

        Every `full_every` steps they are also written in full, and old updates are removed.
        """
        if full_every < 1:
            raise Error(f"full_every is {full_every}, but must be at least 1")
        path = Path(folder).absolute()
        layout, buckets = self._arrange()
        sent = self._sent.setdefault(path, _Sent())
        sent.start(layout)
        step = _folder.last_step(path) + 1
        last_full = _folder.last_step(path, "full")
        parent = sent.state if sent.step == step - 1 else None
        state = uuid.uuid4().hex
        sent.state = None  # Until the copy is again what the folder has.

        def frames(
            pairs: Iterable[tuple[torch.Tensor, torch.Tensor | None]],
        ) -> Iterator[memoryview]:
            return (memoryview(compress(*pair).cpu().numpy()) for pair in pairs)

        with torch.no_grad():
            pairs = (sent.advance(number, bucket) for number, bucket in enumerate(buckets))
            if parent:
                _folder.write(path, step, state, parent, layout, frames(pairs))
                pairs = ((sent.buckets[number], None) for number in range(len(buckets)))
            if not parent or not last_full or step - last_full >= full_every:
                whole = frames((contents, None) for contents, _ in pairs)
                _folder.write(path, step, state, None, layout, whole)
        sent.state, sent.step = state, step
        _folder.prune(path)
        return step

    def pull(self, folder: str | os.PathLike[str]) -> int | None:
        """Brings the tensors to the newest step that the folder has whole.

        Returns the step that they are at, or None if they have had none. It does not wait.
        """
        with _folder.open_updates(Path(folder)) as updates, torch.no_grad():
            # Tensors that the program has changed start again from a full update.
            with contextlib.suppress(WrongBaseError):
                return self._follow(updates)
            if (step := self._follow(updates)) is None:
                raise Error(f"the tensors were changed, and {folder} has no whole full update")
            return step

    def _follow(self, updates: list[_folder.Update]) -> int | None:
        way = _folder.way_forward(updates, self._pulled[0] if self._pulled else None)
        if way:
            layout, buckets = self._arrange()
            if found := difference(layout, way[-1].layout):
                raise Error(f"step {way[-1].step} has other tensors: {found}")
        for update in way:
            self._pulled = None
            for number, bucket in enumerate(buckets):
                frame = torch.frombuffer(update.frame(number), dtype=torch.uint8)
                bucket.apply(frame, is_delta=update.parent is not None)
            self._pulled = (update.state, update.step)
        return self._pulled[1] if self._pulled else None
