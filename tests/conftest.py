import os
import sys

import pytest
import structlog

# Tests run in parallel on tiny models, where a library's threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def own_imports(tmp_path_factory):
    """Each test imports a team's files as a new process would."""
    from tests.processes import restart

    path = list(sys.path)
    yield
    restart(tmp_path_factory.getbasetemp())
    sys.path[:] = path


@pytest.fixture(autouse=True)
def unset_logging():
    """After `capture_logs`, logging would seem to have been set up by a team's program."""
    yield
    structlog.reset_defaults()
