"""Trains a small transformer on the GPU, for some steps under PyTorch's profiler on each request.

Reads the name of a profile to write from each line of its input. Answers with a line of JSON: the
mean step time by its own clock.
"""

import json
import sys
import time

import torch

NR_WARM_UP_STEPS = 20
NR_STEPS = 40


def main() -> None:
    torch.set_num_threads(1)
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda().bfloat16()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(48, 512, 1024, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        optimizer.zero_grad()
        loss = model(batch).float().square().mean()
        loss.backward()
        optimizer.step()
        loss.item()

    for _ in range(NR_WARM_UP_STEPS):
        step()
    print("ready", flush=True)
    for line in sys.stdin:
        with torch.profiler.profile(
            schedule=torch.profiler.schedule(wait=0, warmup=2, active=NR_STEPS, repeat=1)
        ) as profiler:
            ends_ns = []
            for _ in range(2 + NR_STEPS):
                step()
                ends_ns.append(time.monotonic_ns())
                profiler.step()
        profiler.export_chrome_trace(line.strip())
        print(json.dumps({"step_ns": (ends_ns[-1] - ends_ns[2]) // (NR_STEPS - 1)}), flush=True)


if __name__ == "__main__":
    main()
