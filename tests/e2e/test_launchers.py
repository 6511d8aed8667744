"""The rank that a launcher gives a process, and -p on the launcher."""

import pytest
from harness import Target, run, trace


def ranks_in(target):
    events = trace(target, "components 1", "-f", "json").events
    return {event["attributes"].get("rank") for event in events}


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ("RANK=0 WORLD_SIZE=2", 0),
        ("OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4", 3),
        ("SLURM_PROCID=1 SLURM_NTASKS=2 RANK=9 WORLD_SIZE=16", 9),
        ("SLURM_PROCID=0 SLURM_NTASKS=1", None),
        ("RANK=2", None),
        ("RANK=2 WORLD_SIZE=2", None),
        ("RANK=first WORLD_SIZE=2 LOCAL_RANK=1", None),
    ],
)
def test_a_rank_comes_from_the_environment(instrumented, variables, rank):
    with Target("env", *variables.split(), instrumented) as job:
        assert ranks_in(job) == {rank}


@pytest.mark.parametrize("own", [{}, {"RANK": "0", "WORLD_SIZE": "2"}])
def test_a_launchers_ranks_are_covered(instrumented, own):
    with Target("sh", "-c", 'RANK=5 WORLD_SIZE=8 "$0"; :', instrumented, env=own) as launcher:
        assert ranks_in(launcher) == {5}
        launcher.finish()


def test_a_ranks_own_workers_are_not(instrumented):
    own = {"RANK": "0", "WORLD_SIZE": "2"}
    with Target("sh", "-c", '"$0"; :', instrumented, env=own) as rank:
        assert "found nothing to trace" in run("-p", rank.pid).stderr
        rank.finish()
