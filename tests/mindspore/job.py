"""A small network in MindSpore's graph mode, on the CPU."""

import argparse
import os
import signal
import time
from typing import Any

import mindspore
import numpy
from mindspore import communication, nn, ops


class Network(nn.Cell):  # type: ignore[misc]
    def __init__(self, nr_layers: int) -> None:
        super().__init__()
        self.layers = nn.CellList([nn.Dense(8, 8) for _ in range(nr_layers)])

    def construct(self, values: Any) -> Any:
        for layer in self.layers:
            values = ops.relu(layer(values))
        return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--kill-after", type=int, help="this step, with SIGKILL")
    parser.add_argument("--raise-after", type=int, help="this step")
    parser.add_argument("--join-as-culprit", type=int, help="under msrun, the rank with the fault")
    options = parser.parse_args()

    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    mindspore.set_device("CPU")
    mindspore.set_recursion_limit(1000 + 2 * options.layers)
    if options.join_as_culprit is not None:
        communication.init()
        if communication.get_rank() != options.join_as_culprit:
            options.kill_after = options.raise_after = None
    network = Network(options.layers)
    batch = mindspore.Tensor(numpy.ones((4, 8), numpy.float32))
    for step in range(4):
        started = time.monotonic()
        network(batch).asnumpy()
        print(f"step {step} took {time.monotonic() - started:.3f} s", flush=True)
        if step == options.kill_after:
            os.kill(os.getpid(), signal.SIGKILL)
        if step == options.raise_after:
            raise ValueError("bad sample in this batch")


if __name__ == "__main__":
    main()
