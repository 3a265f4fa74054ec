"""Fine-tunes a pretrained model on rank 0, and keeps the other ranks' copies in step by deltas.

torchrun --nproc-per-node 2 weight_sync.py [MODEL]
"""

import os
import sys

import torch
import torch.distributed as dist
from transformers import AutoModelForCausalLM, AutoTokenizer
from venturi.torch import WeightSync

MODEL = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "A Venturi tube narrows, so the same flow passes through it faster."


def main() -> None:
    gpus = torch.cuda.device_count()
    device = torch.device(f"cuda:{int(os.environ['LOCAL_RANK']) % gpus}" if gpus else "cpu")
    dist.init_process_group(device_id=device if gpus else None)
    trains = dist.get_rank() == 0

    # The trainer keeps f32, and the others serve in bf16.
    dtype = torch.float32 if trains else torch.bfloat16
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).to(device)
    sync = WeightSync(model.named_parameters(), dtype=torch.bfloat16)
    tokens = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt").input_ids.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    raw = 2 * sum(weights.numel() for weights in model.parameters())

    for step in range(4):
        if trains:
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        sent = sync.broadcast(src=0)
        if dist.get_rank() == 1:
            with torch.no_grad():
                loss = model(tokens, labels=tokens).loss
            print(f"step {step}: {raw} bytes crossed as {sent}; the copy's loss is {loss:.3f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
