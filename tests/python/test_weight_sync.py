import os
import random
import shutil

import pytest
import venturi
from conftest import ON_GPU

torch = pytest.importorskip("torch")
DEVICE = "cuda" if ON_GPU else "cpu"


@pytest.fixture(autouse=True)
def small_buckets(monkeypatch):
    monkeypatch.setattr("venturi._buckets.BUCKET_BYTES", 300_000)


def model(seed):
    """With tied weights, a view that is not contiguous, and several types and buckets."""
    generator = torch.Generator().manual_seed(seed)

    def tensor(*shape, dtype=torch.bfloat16):
        return (0.02 * torch.randn(shape, generator=generator)).to(DEVICE, dtype)

    tensors = {f"layer.{i}": tensor(200, 300) for i in range(5)}
    tensors |= {f"norm.{i}": tensor(300) for i in range(20)}
    tensors["embedding"] = tensors["tied"] = tensor(1000, 300)
    tensors |= {"turned": tensor(30, 50).T, "empty": tensor(0), "f32": tensor(9, dtype=torch.float)}
    return tensors | {"steps": torch.tensor(seed, device=DEVICE)}


def train(tensors):
    for name, tensor in tensors.items():
        if name != "tied" and tensor.dtype == torch.bfloat16:
            tensor.view(torch.int16)[..., ::70] += 1
    tensors["steps"] += 1


def same(one, other):
    return all(torch.equal(one[name], other[name]) for name in one)


def test_receivers_of_a_folder_join_late_miss_steps_and_restart(tmp_path):
    chance = random.Random(0)
    weights = model(0)
    trainer = venturi.torch.WeightSync(weights)
    copies = [dict(reversed(model(seed).items())) for seed in (1, 2, 3)]
    addresses = [tensor.data_ptr() for tensor in copies[0].values()]
    receivers = [venturi.torch.WeightSync(copy) for copy in copies]
    assert receivers[0].pull(tmp_path / "updates") is None
    for step in range(1, 41):
        train(weights)
        if chance.random() < 0.1:
            trainer = venturi.torch.WeightSync(weights)
        assert trainer.publish(tmp_path / "updates", full_every=4) == step
        assert len(os.listdir(tmp_path / "updates")) <= 10
        for index, share in enumerate((1, 0.5, 0.1)):
            if chance.random() < 0.1:
                receivers[index] = venturi.torch.WeightSync(copies[index].items())
            if chance.random() < 0.1:
                copies[index]["layer.3"][0, 0] += 1
            if chance.random() < share:
                assert receivers[index].pull(str(tmp_path / "updates")) == step
                assert same(weights, copies[index])
    assert addresses == [tensor.data_ptr() for tensor in copies[0].values()]


def published(folder, steps):
    """Returns the weights at each step, and a receiver that is at the first."""
    weights, copy = model(0), model(1)
    trainer, receiver = venturi.torch.WeightSync(weights), venturi.torch.WeightSync(copy)
    history = {}
    for step in range(1, steps + 1):
        train(weights)
        trainer.publish(folder)
        history[step] = {name: tensor.clone() for name, tensor in weights.items()}
        if step == 1:
            receiver.pull(folder)
    return history, receiver, copy


def test_a_delta_is_small_and_needs_no_full_update(tmp_path):
    history, receiver, copy = published(tmp_path, 2)
    full, delta = sorted(tmp_path.iterdir())
    assert delta.stat().st_size < full.stat().st_size / 20
    full.unlink()
    assert receiver.pull(tmp_path) == receiver.pull(tmp_path) == 2
    assert same(history[2], copy)


def test_a_half_written_or_damaged_update_is_never_applied(tmp_path):
    history, receiver, copy = published(tmp_path, 3)
    last = tmp_path / "0000000003.delta.zip"
    whole = last.read_bytes()
    chance = random.Random(0)
    for trial in range(300):
        at = chance.randrange(len(whole))
        last.write_bytes(whole[:at] + (b"" if trial % 2 else b"?" * 64 + whole[at + 64 :]))
        if trial % 3 == 0:
            # Among the zip's own fields.
            at = len(whole) - 1 - chance.randrange(600)
            flipped = bytes([whole[at] ^ 1 << chance.randrange(8)])
            last.write_bytes(whole[:at] + flipped + whole[at + 1 :])
        fresh = model(1)
        step = venturi.torch.WeightSync(fresh).pull(tmp_path)
        assert step == 2 or trial % 3 == 0
        assert same(history[step], fresh)
    last.write_bytes(whole[:-1])
    assert receiver.pull(tmp_path) == 2
    last.write_bytes(whole)
    assert receiver.pull(tmp_path) == 3
    assert same(history[3], copy)


def test_a_folder_that_starts_again_is_followed(tmp_path):
    _, receiver, copy = published(tmp_path / "updates", 3)
    assert receiver.pull(tmp_path / "updates") == 3
    shutil.rmtree(tmp_path / "updates")
    other = model(5)
    venturi.torch.WeightSync(other).publish(tmp_path / "updates")
    assert receiver.pull(tmp_path / "updates") == 1
    assert same(other, copy)


def test_other_tensors_are_named_and_nothing_is_applied(tmp_path):
    published(tmp_path, 1)
    copy = model(1) | {"layer.4": torch.zeros(3, device=DEVICE)}
    with pytest.raises(venturi.Error, match=r"'layer.4' is torch.float32 \[3\] at the receiver"):
        venturi.torch.WeightSync(copy).pull(tmp_path)
    assert torch.equal(copy["layer.0"], model(1)["layer.0"])


def test_floats_travel_as_the_type_that_is_asked_for(tmp_path):
    weights = {"w": torch.randn(5000, device=DEVICE, requires_grad=True)}
    copy = {"w": torch.zeros(5000, dtype=torch.bfloat16)}
    trainer = venturi.torch.WeightSync(weights, torch.bfloat16)
    receiver = venturi.torch.WeightSync(copy)
    for _ in range(2):
        weights["w"] = weights["w"] * 1.001
        trainer.publish(tmp_path)
        receiver.pull(tmp_path)
        assert torch.equal(copy["w"], weights["w"].bfloat16().cpu())


def rank_of_group(rank, store):
    """Rank 1 trains. Rank 2 joins late, misses a step, and restarts."""
    os.environ |= {"NCCL_HOSTID": f"rank-{rank}", "NCCL_SOCKET_IFNAME": "lo"}
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist = torch.distributed
    dist.init_process_group("nccl" if ON_GPU else "gloo", store, rank=rank, world_size=3)
    pair = dist.new_group([0, 1])
    expected, tensors = model(1), model(rank)
    sync = venturi.torch.WeightSync(tensors)
    venturi._buckets.BUCKET_BYTES = 300_000
    sent = []
    for step, group in enumerate([pair, pair, None, None, pair, None, None, None]):
        train(expected)
        if rank == 1:
            train(tensors)
        if rank == 2 and step == 6:
            tensors = model(9)
            sync = venturi.torch.WeightSync(tensors)
        if rank < 2 or group is None:
            sent.append(sync.broadcast(1, group))
            assert same(expected, tensors), (rank, step)
    if rank < 2:
        is_small = [each < sent[0] / 20 for each in sent]
        assert is_small == [False, True, False, True, True, False, False, True], sent
    if rank == 2:
        del tensors["f32"]
    with pytest.raises(venturi.Error, match="rank 2 has other tensors: 'f32' is missing"):
        sync.broadcast(1)
    dist.destroy_process_group()


def test_a_group_stays_in_step(tmp_path):
    torch.multiprocessing.spawn(rank_of_group, (f"file://{tmp_path}/store",), nprocs=3)
