"""One rank of a DDP job over NCCL, profiled. Prints its mean step time by its own clock.

Arguments: the directory for the profile, and the seconds that its loader takes for each batch.
"""

import sys
import time

import torch

NR_WARM_UP_STEPS = 5
NR_STEPS = 12


class Batches(torch.utils.data.IterableDataset):  # type: ignore[misc]
    def __init__(self, load_s: float) -> None:
        self.load_s = load_s

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> int:
        time.sleep(self.load_s)
        return 0


def main() -> None:
    torch.set_num_threads(1)
    torch.distributed.init_process_group("nccl")
    rank = torch.distributed.get_rank()
    torch.cuda.set_device(rank % torch.cuda.device_count())
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.TransformerEncoder(layer, 2).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(16, 256, 256, device="cuda")
    loader = iter(torch.utils.data.DataLoader(Batches(float(sys.argv[2])), batch_size=None))
    ends_ns = []

    with torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=0, warmup=NR_WARM_UP_STEPS, active=NR_STEPS, repeat=1)
    ) as profiler:
        for _ in range(NR_WARM_UP_STEPS + NR_STEPS):
            next(loader)
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            loss.item()
            ends_ns.append(time.monotonic_ns())
            profiler.step()
    profiler.export_chrome_trace(f"{sys.argv[1]}/rank{rank}.pt.trace.json")
    print((ends_ns[-1] - ends_ns[NR_WARM_UP_STEPS]) // (NR_STEPS - 1), flush=True)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
