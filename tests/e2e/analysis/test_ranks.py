"""Stragglers in made-up captures, whose times are known exactly."""

import json
import resource

import pytest
from captures import MS, SAMPLED_KINDS, sample, summary, within, write
from fleet import HOUR, Fleet, collective
from harness import report, run

STEP = 100 * MS


def profile(*captures, **options):
    result = run("profile", "-f", "json", *captures, **options)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    stragglers = [each for each in found["advice"] if each["kind"] == "straggler"]
    return found, stragglers[0] if stragglers else None


def by_rank(found, key):
    return [rank.get(key) for rank in sorted(found["ranks"], key=lambda rank: rank["rank"])]


def job(folder, step_of, size=3, hosts=1, steps=10, first_steps=(0, 0, 0)):
    """step_of(rank, step) gives a rank's events as (name, start, end, attributes) in ms, counted
    from the start of the step."""

    def events_of(rank):
        seq = 0
        for step in range(steps):
            for name, start, end, more in step_of(rank, step):
                start, duration = step * STEP + start * MS, (end - start) * MS
                seq += name.startswith("gloo:")
                if step < first_steps[rank]:
                    continue
                if name.startswith("gloo:"):
                    yield collective(name, duration, rank, size, start=start, seq=seq, **more)
                else:
                    wait = "peer" if name == "[blocked]" and not more else ""
                    event = sample(
                        name, duration, start=start, pid=100 + rank, rank=rank, wait=wait
                    )
                    yield within(event, **more)

    return [
        write(
            folder / f"{rank}.tt",
            list(events_of(rank)),
            host=f"node{rank % hosts}",
            wall=10**18 + rank % hosts * HOUR,
            kinds=SAMPLED_KINDS,
        )
        for rank in range(size)
    ]


def test_one_of_1024_ranks_on_hosts_whose_clocks_differ(tmp_path):
    def usual_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 4096))

    captures = Fleet(1024, steps=30, slow={777: 10 * MS}).write(tmp_path)
    found, advice = profile(*captures, preexec_fn=usual_limit)
    assert (len(found["ranks"]), found["duration_ns"]) == (1024, 30 * 32 * MS)
    assert (advice["rank"], advice["evidence"]["host"]) == (777, "node97")
    assert advice["evidence"]["share"] == pytest.approx(10 / 32, abs=0.01)
    assert "in Python than they do, the most at data.py:88" in advice["text"]
    assert "1016 more ranks are less late." in run("profile", *captures).stdout


def test_equal_ranks_have_no_straggler(tmp_path):
    assert profile(*Fleet(16, steps=50).write(tmp_path))[1] is None


def test_a_slow_host(tmp_path):
    slow = dict.fromkeys(range(8, 16), 10 * MS)
    _, advice = profile(*Fleet(32, steps=30, slow=slow).write(tmp_path))
    assert (advice["evidence"]["host"], advice["evidence"]["late_ranks"]) == ("node1", 8)


def test_a_long_job_is_estimated_from_a_sample(tmp_path):
    captures = Fleet(2, steps=20000, slow={1: 10 * MS}).write(tmp_path)
    found, advice = profile(*captures)
    assert (advice["rank"], by_rank(found, "collectives")) == (1, [20000] * 2)
    assert by_rank(found, "waiting_ns")[0] == pytest.approx(20000 * 10 * MS, rel=0.05)
    assert f"from 1 in {found['collective_stride']} collectives" in run("profile", *captures).stdout


@pytest.mark.parametrize("hosts", [1, 3])
def test_a_broadcast_that_holds_up_only_its_root(tmp_path, hosts):
    """Rank 1 has the shortest broadcasts, yet it is rank 2 that comes late to them."""

    def step_of(rank, _):
        start, end = [(0, 42), (0, 1), (40, 42)][rank]
        return ("gloo:broadcast", start, end, {}), ("gloo:all_reduce", end + 50, 100, {})

    found, advice = profile(*job(tmp_path, step_of, hosts=hosts))
    assert advice["rank"] == 2
    # Across hosts the first broadcast has nothing before it by which to compare clocks.
    error = 0 if hosts == 1 else 0.08
    assert by_rank(found, "late_ns") == pytest.approx([0, 0, 400 * MS], rel=error)
    assert by_rank(found, "waiting_ns") == pytest.approx([400 * MS, 420 * MS, 0], rel=error)


def test_captures_that_begin_at_different_times(tmp_path):
    """Before rank 2's capture begins, rank 0 passes its delay on, and seems to be the late one."""

    def step_of(rank, _):
        start, end = [(0, 42), (0, 1), (40, 42)][rank]
        return ("gloo:broadcast", start, end, {}), ("gloo:all_reduce", end + 50, 100, {})

    found, advice = profile(*job(tmp_path, step_of, steps=30, first_steps=(0, 0, 20)))
    assert (advice["rank"], by_rank(found, "late_ns")) == (2, [0, 0, 400 * MS])
    assert advice["evidence"]["share"] == pytest.approx(0.4, abs=0.01)


def test_buckets_that_overlap_backward_are_no_waiting(tmp_path):
    def step_of(rank, _):
        lag = 20 if rank == 1 else 0
        first = "gloo:all_reduce", 50 + lag, 75, {"overlapped": int(not lag)}
        return first, ("gloo:all_reduce", 60 + lag, 100, {})

    found, advice = profile(*job(tmp_path, step_of))
    assert (advice["rank"], by_rank(found, "waiting_ns")) == (1, [200 * MS, 0, 200 * MS])


def test_ranks_that_work_until_the_result_comes_do_not_wait(tmp_path):
    def step_of(rank, _):
        return ("mm", 0, 100, {}), ("gloo:all_reduce", 50 if rank == 1 else 0, 60, {})

    found, advice = profile(*job(tmp_path, step_of))
    assert (advice, by_rank(found, "waiting_ns")) == (None, [0, 0, 0])


@pytest.mark.parametrize(
    "late", [lambda rank, step: rank == step % 3, lambda rank, step: (rank, step) == (0, 2)]
)
def test_taking_turns_or_one_stall_makes_no_straggler(tmp_path, late):
    def step_of(rank, step):
        return [("gloo:all_reduce", 95 if late(rank, step) else 0, 100, {})]

    assert profile(*job(tmp_path, step_of, steps=6))[1] is None


@pytest.mark.parametrize(
    ("cause", "line", "extra"),
    [
        ("cores", "net.py:7", [("[preempted]", 10, 80, {"line": "net.py:7"})]),
        ("data", "data.py:3", [("[blocked]", 10, 80, {"line": "data.py:3", "phase": "data"})]),
        ("waiting", "log.py:5", [("[blocked]", 10, 80, {"line": "log.py:5"})]),
        ("operations", "net.py:9", [("mm", 10, 80, {"line": "net.py:9"})]),
        # On a busy machine, more work also brings more waiting for a core.
        (
            "python",
            "a.py:1",
            [("[python]", 10, 35, {"line": "a.py:1"}), ("[preempted]", 35, 80, {})],
        ),
    ],
)
def test_the_cause_is_what_differs_from_the_others(tmp_path, cause, line, extra):
    def step_of(rank, _):
        own = extra if rank == 2 else [("[blocked]", 10, 80, {})]
        last = ("mm", 80, 90, {"line": "net.py:8"}), ("[blocked]", 90, 100, {})
        joins = "gloo:all_reduce", 90 if rank == 2 else 20, 100, {}
        return ("mm", 0, 10, {"line": "net.py:7"}), *own, *last, joins

    captures = job(tmp_path, step_of)
    evidence = profile(*captures)[1]["evidence"]
    assert (evidence["rank"], evidence["cause"], evidence["line"]) == (2, cause, line)


def test_a_rank_that_loses_its_core_inside_collectives(tmp_path):
    def events_of(rank):
        for step in range(10):
            yield collective("gloo:all_reduce", 80 * MS, rank, 3, start=step * STEP, seq=step + 1)
            stall = 70 * MS if rank == 1 else 5 * MS
            yield sample("[preempted]", stall, start=step * STEP, pid=100 + rank, background="pool")

    captures = [write(tmp_path / f"{rank}.tt", list(events_of(rank))) for rank in range(3)]
    evidence = profile(*captures)[1]["evidence"]
    assert (evidence["rank"], evidence["cause"]) == (1, "cores")


def test_two_jobs_with_the_same_numbers_are_not_matched(tmp_path):
    (tmp_path / "a").mkdir()
    one = Fleet(2, steps=30, slow={1: 10 * MS}).write(tmp_path / "a")
    other = job(tmp_path, lambda *_: [("gloo:all_reduce", 0, 9, {})], size=2, hosts=2, steps=30)
    found, advice = profile(*one, other[1])
    assert (advice, by_rank(found, "waiting_ns")) == (None, [None] * 3)


def test_given_some_ranks_it_says_so(tmp_path):
    captures = Fleet(4, steps=30, slow={3: 10 * MS}).write(tmp_path)
    text = run("profile", *captures[:3]).stdout
    assert "Only 3 of 4 ranks were seen" in text
    assert "straggler" not in text


def test_totals_by_rank(tmp_path):
    captures = job(tmp_path, lambda rank, _: [("gloo:all_reduce", 10 * rank, 50, {})], hosts=2)
    rows = summary("--by", "rank", *captures)["rows"]
    assert [(row["rank"], row["host"], row["total_ns"]) for row in rows] == [
        (0, "node0", 500 * MS),
        (1, "node1", 400 * MS),
        (2, "node0", 300 * MS),
    ]
    as_csv = report("-s", "--by", "rank", "-f", "csv", *captures)
    assert as_csv.columns("rank", "calls") == [(rank, "10") for rank in "012"]
    heading, first, *_ = report("-s", "--by", "rank", *captures).lines
    assert (heading.split()[-2:], first.split()[-2:]) == (["RANK", "HOST"], ["0", "node0"])
