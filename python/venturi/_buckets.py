"""Named tensors in groups, each of which is one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch

from ._codec import decompress
from ._native import Error

BUCKET_BYTES = 64 << 20

# For each tensor: its name, the type that it travels as, and its shape.
Layout = list[tuple[str, str, list[int]]]


@dataclass
class Bucket:
    dtype: torch.dtype
    tensors: list[torch.Tensor] = field(default_factory=list)
    # Tied weights are one tensor under several names. It changes only with the last of those, so
    # that it is still the base for all.
    comes_again: list[bool] = field(default_factory=list)
    count: int = 0

    @property
    def device(self) -> torch.device:
        return self.tensors[0].device

    def _flat(self) -> tuple[torch.Tensor, list[torch.Tensor]]:
        flat = torch.empty(self.count, dtype=self.dtype, device=self.device)
        parts = flat.split([tensor.numel() for tensor in self.tensors])
        return flat, [
            part.view(tensor.shape) for part, tensor in zip(parts, self.tensors, strict=True)
        ]

    def gather(self) -> torch.Tensor:
        """A copy of its tensors, one after another."""
        flat, parts = self._flat()
        torch._foreach_copy_(parts, self.tensors)
        return flat

    def apply(self, frame: torch.Tensor, *, is_delta: bool) -> None:
        """After an error its tensors are as they were."""
        flat, parts = self._flat()
        if is_delta:
            torch._foreach_copy_(parts, self.tensors)
        decompress(frame.to(self.device), flat, flat if is_delta else None)
        last = [index for index, again in enumerate(self.comes_again) if not again]
        if last:
            torch._foreach_copy_([self.tensors[i] for i in last], [parts[i] for i in last])


def arrange(
    tensors: Mapping[str, torch.Tensor], float_type: torch.dtype | None
) -> tuple[Layout, list[Bucket]]:
    """The same for all who have the same names, types and shapes, in whatever order."""
    layout: Layout = []
    buckets: list[Bucket] = []
    filling: dict[torch.dtype, Bucket] = {}
    for name in sorted(tensors):
        tensor = tensors[name]
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) or (
            isinstance(tensor, torch.nn.Parameter) and type(tensor.data) is torch.Tensor
        )
        if not is_plain or tensor.layout != torch.strided or tensor.is_meta:
            raise Error(f"{name!r} is no dense tensor with data; of a DTensor, take full_tensor()")
        dtype = float_type if float_type and tensor.is_floating_point() else tensor.dtype
        layout.append((name, str(dtype), list(tensor.shape)))
        count = tensor.numel()
        bucket = filling.get(dtype)
        if bucket is None or (bucket.count + count) * dtype.itemsize > BUCKET_BYTES:
            bucket = filling[dtype] = Bucket(dtype)
            buckets.append(bucket)
        bucket.tensors.append(tensor)
        bucket.count += count

    seen: set[tuple[object, ...]] = set()
    for bucket in reversed(buckets):
        for tensor in reversed(bucket.tensors):
            place = (tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride())
            bucket.comes_again.append(place in seen)
            seen.add(place)
        bucket.comes_again.reverse()
    return layout, buckets


def difference(ours: Layout, theirs: Layout) -> str | None:
    """Says where two layouts first differ."""
    here = {name: f"{dtype} {shape}" for name, dtype, shape in ours}
    there = {name: f"{dtype} {shape}" for name, dtype, shape in theirs}
    for name in sorted(here.keys() | there.keys()):
        if here.get(name) != there.get(name):
            return (
                f"{name!r} is {here.get(name, 'missing')} at the receiver, "
                f"and {there.get(name, 'missing')} at the trainer"
            )
    return None
