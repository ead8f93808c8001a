"""Simulated training jobs with planted slow ranks, as Kineto profiles. See docs/lab.md.

job = Job(nr_ranks=32, tensor=4, faults=(Fault("device", (13,), 0.3),))
run = simulate(job)
write_profiles(run, directory)
truth = truth_of(run)
"""

from .draw import draw_job, with_cost
from .engine import Run, simulate
from .job import KINDS, RANKS_A_HOST, Fault, Job
from .kineto import write_profiles
from .truth import Truth, truth_of

__all__ = [
    "KINDS",
    "RANKS_A_HOST",
    "Fault",
    "Job",
    "Run",
    "Truth",
    "draw_job",
    "simulate",
    "truth_of",
    "with_cost",
    "write_profiles",
]
