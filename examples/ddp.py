"""An ordinary PyTorch DDP job, which knows nothing of Venturi. Its gradients are compressed under

venturi run torchrun --nproc-per-node 2 ddp.py
"""

import os

import torch
import torch.distributed as dist

WIDTH = 2048


def main() -> None:
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    dist.init_process_group("nccl", device_id=device)

    torch.manual_seed(0)
    layers = [torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, WIDTH)]
    network = torch.nn.Sequential(*layers).to(device, torch.bfloat16)
    model = torch.nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

    torch.manual_seed(1 + dist.get_rank())
    batch = torch.randn(64, WIDTH, device=device, dtype=torch.bfloat16)
    for step in range(10):
        loss = torch.nn.functional.mse_loss(model(batch), batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if dist.get_rank() == 0:
            print(f"step {step}: loss {loss.item():.6f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
