from pathlib import Path

import pytest
from harness import Target, build


@pytest.fixture(scope="session")
def job_program(tmp_path_factory):
    return build(Path(__file__).with_name("job.c"), tmp_path_factory.mktemp("job") / "job")


@pytest.fixture
def job(job_program):
    with Target(job_program) as target:
        yield target
