import pytest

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
