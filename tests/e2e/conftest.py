import pytest
from harness import skip_if_quick

LIVE_MODULES = (
    "test_accuracy",
    "test_bind_guest",
    "test_loop",
    "test_dialects",
    "test_lab",
    "test_main_job",
    "test_record",
    "test_slurm",
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name.startswith(LIVE_MODULES):
            item.add_marker(pytest.mark.live)


def pytest_runtest_setup(item):
    if item.path.name.startswith(("test_accuracy", "test_slurm")) or (
        item.path.name == "test_main_job.py" and item.name.startswith("test_live")
    ):
        skip_if_quick("long runs of the lab")
