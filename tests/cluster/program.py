"""One step of one pipeline stage, in the order in which its host thread issues it."""

from typing import NamedTuple

from .groups import DATA, NEXT, PREVIOUS, TENSOR, WORLD
from .job import Job

LOAD, KERNEL, COLLECTIVE, WAIT, SYNC = range(5)
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32"
# Operator, kernel, microseconds.
EMBEDDING = ("aten::embedding", "indexSelectLargeIndex", 300)
LAYER = [
    ("aten::native_layer_norm", "vectorized_layer_norm_kernel", 150),
    ("aten::_flash_attention_forward", "flash_fwd_kernel", 600),
    ("aten::addmm", f"{GEMM}_tn_n", 950),
]
HEAD = [("aten::mm", f"{GEMM}_nt_n", 700), ("aten::_log_softmax", "cunn_SoftMaxForward", 200)]
HEAD_BACKWARD = [("aten::mm", f"{GEMM}_nn_n", 1400)]
LAYER_BACKWARD = [
    ("aten::mm", f"{GEMM}_nn_n", 1900),
    ("aten::_flash_attention_backward", "flash_bwd_kernel", 1300),
    ("aten::native_layer_norm_backward", "layer_norm_grad_input_kernel", 250),
]
EMBEDDING_BACKWARD = ("aten::embedding_dense_backward", "compute_grad_weight", 450)
OPTIMIZER = [
    ("aten::_foreach_norm", "lpnorm_cleanup", 200),
    ("aten::_fused_adam_", "multi_tensor_apply_kernel", 900),
]
MEAN_KERNEL_US = 800
ACTIVATION_ELEMENTS, BUCKET_ELEMENTS = 8_388_608, 26_214_400
TENSOR_US, SEND_US, BUCKET_US, LOSS_US = 220, 350, 1500, 30


class Op(NamedTuple):
    kind: int
    name: str  # the operator, or the collective's name in PyTorch
    host_us: float
    device_us: float = 0  # of a kernel, or of a collective's transfer
    kernel: str = ""
    channel: str = ""
    nr_elements: int = 0


class Builder:
    def __init__(self, job: Job, stage: int) -> None:
        self.job = job
        self.is_first, self.is_last = stage == 0, stage == job.stages - 1
        self.op_us = job.host_load * MEAN_KERNEL_US
        self.ops = [Op(LOAD, "load", self.op_us)]

    def compute(self, *kernels: tuple[str, str, int]) -> None:
        self.ops += [Op(KERNEL, name, self.op_us, us, kernel) for name, kernel, us in kernels]

    def start(self, name: str, channel: str, us: float, nr_elements: int) -> None:
        self.ops.append(Op(COLLECTIVE, name, self.op_us / 3, us, "", channel, nr_elements))

    def wait(self, channel: str) -> None:
        """The compute stream waits; the host does not."""
        self.ops.append(Op(WAIT, "wait", 5, channel=channel))

    def all_reduce(self, channel: str, us: float, nr_elements: int) -> None:
        self.start("allreduce", channel, us, nr_elements)
        self.wait(channel)

    def exchange(self, way: str, *names: str) -> None:
        if self.is_first if way == PREVIOUS else self.is_last:
            return
        for name in ["coalesced"] if self.job.batches_sends else names:
            self.start(name, way, SEND_US, ACTIVATION_ELEMENTS)
        self.wait(way)

    def layer(self, kernels: list[tuple[str, str, int]]) -> None:
        self.compute(*kernels)
        if self.job.tensor > 1:
            self.all_reduce(TENSOR, TENSOR_US, ACTIVATION_ELEMENTS)

    def forward(self) -> None:
        if self.is_first:
            self.compute(EMBEDDING)
        for _ in range(self.job.nr_layers):
            self.layer(LAYER)
        if self.is_last:
            self.compute(*HEAD)

    def backward(self, microbatch: int) -> None:
        fills_buckets = self.job.data > 1 and microbatch == self.job.nr_microbatches - 1
        if self.is_last:
            self.compute(*HEAD_BACKWARD)
        for layer in reversed(range(self.job.nr_layers)):
            self.layer(LAYER_BACKWARD)
            if layer == 0 and self.is_first:
                self.compute(EMBEDDING_BACKWARD)
            if fills_buckets:
                share = 1 + layer % 3 / 4
                self.start("allreduce", DATA, BUCKET_US * share, int(BUCKET_ELEMENTS * share))


def program_of(job: Job, stage: int) -> list[Op]:
    """The 1F1B schedule, of which a job with no pipeline is the case of one stage."""
    step = Builder(job, stage)
    nr_ahead = min(job.stages - 1 - stage, job.nr_microbatches)
    nr_steady = job.nr_microbatches - nr_ahead
    for _ in range(nr_ahead):
        step.exchange(PREVIOUS, "recv")
        step.forward()
        step.exchange(NEXT, "send")
    if nr_steady:
        step.exchange(PREVIOUS, "recv")
    for microbatch in range(nr_steady):
        step.forward()
        step.exchange(NEXT, "send", "recv")
        step.backward(microbatch)
        step.exchange(PREVIOUS, *(["recv", "send"] if microbatch < nr_steady - 1 else ["send"]))
    for microbatch in range(nr_steady, job.nr_microbatches):
        step.exchange(NEXT, "recv")
        step.backward(microbatch)
        step.exchange(PREVIOUS, "send")

    if job.data > 1:
        step.wait(DATA)
    if job.reduces_loss:
        step.all_reduce(WORLD, LOSS_US, 1)
    step.compute(*OPTIMIZER)
    if job.synchronises:
        step.ops.append(Op(SYNC, "aten::item", 20))
    return step.ops


def work_us(program: list[Op]) -> float:
    """Of the host or of the compute stream, whichever has more."""
    kernels_us = sum(op.device_us for op in program if op.kind == KERNEL)
    return max(kernels_us, sum(op.host_us for op in program))
