"""`where` on distributed jobs that hung before it came."""

import json
import os
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytorch
from harness import frozen, run, wait_until
from ranks import Ranks

SCRIPT = pytorch.JOBS / "hangs.py"
NAMELESS = "has no name"  # the group of gloo that the other backend works through
EVERY_KIND = [
    ("gloo:all_reduce", 840),
    ("gloo:broadcast", 40),
    ("gloo:reduce", 56),
    ("gloo:all_gather", 132),
    ("gloo:gather", None),
    ("gloo:scatter", None),
    ("gloo:all_to_all", None),
    ("gloo:sparse_all_reduce", None),
    ("gloo:all_reduce", 20),
    ("gloo:all_gather", 48),
    ("gloo:barrier", None),
]


def line_of(mark):
    lines = SCRIPT.read_text().splitlines()
    return (
        f"{SCRIPT}:{next(n for n, line in enumerate(lines, 1) if line.endswith(f'line: {mark}'))}"
    )


class Job:
    def __init__(self, ranks, fifos):
        self.pid, self.pids, self.lines, self.fifos = ranks.pid, ranks.pids, ranks.lines, fifos

    def tell(self, ranks, request):
        for rank in ranks:
            self.fifos[rank].write(f"{request}\n".encode())

    def finish(self, count):
        return [line for _ in range(count) for line in self.lines.until("done")[:-1]]

    def ask(self, ranks, request):
        self.tell(ranks, request)
        return self.finish(len(ranks))

    def hang(self, requests):
        """Returns once these ranks have begun their requests, and every rank is at rest."""
        for rank, request in requests.items():
            self.tell([rank], f"say('begins'); {request}")
            self.lines.until("begins")
        wait_until(lambda: all(map(is_at_rest, self.pids)))


def is_at_rest(pid):
    """Its first thread sleeps, or it has gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "SZ"
    return True


@contextmanager
def start(build, folder):
    with ExitStack() as stack:
        for rank in range(3):
            os.mkfifo(folder / str(rank))
        fifos = [stack.enter_context(open(folder / str(rank), "r+b", 0)) for rank in range(3)]
        yield Job(stack.enter_context(Ranks(build, SCRIPT.name, 3, folder)), fifos)


def where(*arguments, warning=""):
    result = run("where", *arguments)
    warnings = [line for line in result.stderr.splitlines() if "warning" in line]
    assert (result.returncode, len(warnings)) == (0, bool(warning)), result.stderr
    assert warning in result.stderr
    return result.stdout


def look(pids, path, **options):
    """The JSON, which is also left in a file."""
    where("-p", ",".join(map(str, pids)), "-f", "json", "-o", path, **options)
    return json.loads(path.read_text())


def explanation(text):
    return text[text.index("\nGroup ") :].strip().splitlines()


def summary(state, *keys):
    return sorted([each.get(key) for key in keys] for each in state["collectives"])


def group_of(state, rank, name="0"):
    [process] = [each for each in state["ranks"] if each["rank"] == rank]
    [group] = [each for each in process["groups"] if each["group"] == name]
    return group


def check_a_healthy_job(job, folder):
    """Rank 2 is slow, so the others are nearly always waiting."""
    job.tell(range(3), f"run_until('{folder}/stop')")
    state = look([job.pid], folder / "healthy.json")
    (folder / "stop").touch()
    job.finish(3)
    assert state["collectives"] == []
    assert sorted((each["rank"], each["pid"]) for each in state["ranks"]) == [*enumerate(job.pids)]
    ranks = {(thread["pid"], thread.get("rank")) for thread in state["threads"]}
    assert ranks == {(job.pid, None), *((pid, rank) for rank, pid in enumerate(job.pids))}
    assert state["host"] == os.uname().nodename


def check_every_kind(job, folder):
    """Gives the number and name of each."""
    job.ask(range(3), "pass_on(); reduce()")
    job.tell([0, 1], "every_kind()")
    for _ in range(2):
        job.lines.until("begun")
    state = look(job.pids, folder / "kinds.json")
    first = group_of(state, 2)["seq"] + 1
    expected = [(seq, *kind) for seq, kind in enumerate(EVERY_KIND, first)]
    for rank in 0, 1:
        unfinished = group_of(state, rank)["unfinished"]
        assert sorted((e["seq"], e["name"], e.get("bytes")) for e in unfinished) == expected
    assert summary(state, "name", "group", "seq", "waiting", "missing") == [
        ["gloo:all_reduce", "0", first, [0, 1], [2]]
    ]
    job.tell([2], "every_kind()")
    job.finish(3)
    return [[seq, name] for seq, name, _ in expected]


def check_both(job, folder):
    """Also gives the number of the next collective."""
    check_a_healthy_job(job, folder)
    shown = check_every_kind(job, folder)
    return shown, shown[-1][0] + 1


def recorded(job, backend=None):
    return json.loads(job.ask([0], f"recorded({backend!r})")[0])


def check_an_absent_rank(job, folder, seq):
    job.hang({0: "reduce()", 1: "reduce()"})
    waiting = f"in gloo:all_reduce number {seq} (4000 bytes), at {line_of('reduce')}"
    absent = f"  rank 2 has not come, and is at {line_of('idle')}, blocked on io (pid {job.pids[2]}"
    heading = "Group 0 has not moved for 2 s:"
    whole = [heading, f"  ranks 0 and 1 wait {waiting}"]
    assert explanation(where("-p", job.pid)) == [*whole, f"{absent})"]

    # As if on two hosts. Neither file tells the whole story.
    here, there = folder / "here.json", folder / "there.json"
    assert summary(look(job.pids[:2], here), "waiting", "missing", "unseen") == [[[0, 1], [], [2]]]
    assert look(job.pids[2:], there)["collectives"] == []
    unseen = "  rank 2 was not looked at, so whether it has come is unknown"
    assert explanation(where(here)) == [*whole, unseen]
    assert explanation(where(there, here)) == [*whole, f"{absent} on {os.uname().nodename})"]
    job.tell([2], "reduce()")
    job.finish(3)


def check_another_backend(job, folder):
    job.ask(range(3), "add_backend()")
    job.ask([0, 2], "[reduce(1, OTHER) for _ in range(30)]")  # more than the ring holds
    job.hang({0: "reduce(9, OTHER)"})
    state = look([job.pid], folder / "other.json", warning=NAMELESS)
    keys = "name", "seq", "bytes", "waiting", "missing"
    assert summary(state, *keys) == [["other:all_reduce", 31, 36, [0], [2]]]
    [group] = [each for each in state["ranks"][0]["groups"] if each["backend"] == "other"]
    assert group["members"] == [0, 2]
    job.tell([2], "reduce(9, OTHER)")
    job.finish(2)
    assert recorded(job, "other")[-1] == [31, "other:all_reduce"]
    assert look([job.pid], folder / "other.json", warning=NAMELESS)["collectives"] == []


def test_an_absent_rank_and_then_mismatched_kinds(tmp_path):
    with start("pypi", tmp_path) as job:
        shown, seq = check_both(job, tmp_path)
        # This version's recorder names some of the others after Python's functions.
        reference = recorded(job)[-len(shown) :]
        assert (reference[:6], reference[-1]) == (shown[:6], shown[-1])
        check_an_absent_rank(job, tmp_path, seq)
        check_another_backend(job, tmp_path)
        job.hang({0: "reduce()", 1: "reduce()", 2: "broadcast()"})
        state = look([job.pid], tmp_path / "state.json", warning=NAMELESS)
    seq += 1
    assert summary(state, "name", "seq", "waiting", "missing", "mismatched") == [
        ["gloo:all_reduce", seq, [0, 1], [], [2]],
        ["gloo:broadcast", seq, [2], [], [0, 1]],
    ]
    heading, many, one = explanation(where(tmp_path / "state.json"))
    assert heading.endswith("and its ranks have called different collectives:")
    assert many.startswith(
        f"  ranks 0 and 1 wait in gloo:all_reduce number {seq} (4000 bytes), at "
    )
    assert one.startswith(
        f"  rank 2 waits in gloo:broadcast number {seq} (40 bytes), at {line_of('broadcast')} "
    )


def test_groups_that_wait_for_each_other(tmp_path):
    with start("conda", tmp_path) as job:
        shown, _ = check_both(job, tmp_path)
        assert recorded(job)[-len(shown) :] == shown
        job.hang({0: "reduce(1, LOW)", 1: "reduce(1, HIGH)", 2: "reduce(1, ENDS)"})
        state = look([job.pid], tmp_path / "state.json")
        alone = look(job.pids[:1], tmp_path / "alone.json")
    assert summary(state, "group", "seq", "waiting", "missing", "deadlocked") == [
        ["1", 1, [0], [1], True],
        ["2", 1, [1], [2], True],
        ["3", 1, [2], [0], True],
    ]
    assert summary(alone, "group", "waiting", "missing", "unseen") == [["1", [0], [], [1]]]
    text = where(tmp_path / "state.json")
    assert "rank 1 has not come, and waits in gloo:all_reduce number 1 of group 2, at " in text


def test_a_rank_that_exited_from_training(tmp_path):
    with start("pypi-2.4", tmp_path) as job:
        _, seq = check_both(job, tmp_path)
        job.tell([2], "leave()")
        job.lines.until("child")  # it ends with its FIFO
        wait_until(lambda: not os.path.exists(f"/proc/{job.pids[2]}"))
        job.hang({0: "train()", 1: "train()"})
        with frozen(job.pids[1]):
            _, first, second, third = explanation(where("-p", job.pid))
    waits = f"waits in gloo:all_reduce number {seq} (2480 bytes), at {line_of('train')}"
    assert first == f"  rank 0 {waits} (pid {job.pids[0]})"
    assert second.startswith(f"  rank 1 {waits}, blocked on stopped")
    assert third == "  rank 2 has exited"


def test_mismatched_sizes_and_a_subgroup_with_no_list_of_members(tmp_path):
    """Gloo itself would abort if a rank were sent more than it expects."""
    with start("debian", tmp_path) as job:
        _, seq = check_both(job, tmp_path)
        sizes = "dist.broadcast(torch.ones({}), 2)"
        job.hang({0: sizes.format(3), 1: sizes.format(4), 2: "reduce(1, HIGH)"})
        state = look([job.pid], tmp_path / "state.json")
        look(job.pids[2:], tmp_path / "alone.json")
    assert summary(state, "group", "seq", "bytes", "waiting", "missing", "mismatched") == [
        ["0", seq, 12, [0], [2], [1]],
        ["0", seq, 16, [1], [2], [0]],
        ["2", 1, 4, [2], [1], []],
    ]
    assert (
        explanation(where(tmp_path / "alone.json"))[-1] == "  1 more of its 2 ranks was not found"
    )
