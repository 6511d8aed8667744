"""`where` on the files of several hosts. tests/runtimes/test_hangs.py has real jobs."""

import json

import pytest
from harness import run
from hung_jobs import group, host

REDUCE = "gloo:all_reduce"


@pytest.fixture
def merge(tmp_path):
    def merge(*hosts, options=()):
        paths = [tmp_path / f"{number}.json" for number in range(len(hosts))]
        for path, state in zip(paths, hosts, strict=True):
            path.write_text(state if isinstance(state, str) else json.dumps(state))
        return run("where", *paths, *options)

    return merge


def explanation(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.partition("\nGroup ")[2].splitlines()


def test_the_cause_comes_last_among_1024_ranks(merge):
    """Rank 701 holds up the group of its host, and so the whole job. One host has no file."""

    def rank(number):
        first = number // 8 * 8
        local = group(f"h{first // 8}", range(first, first + 8), 3)
        if first != 696:
            return 30, group("0", range(1024), 9, REDUCE), local
        if number != 701:
            local = group("h87", range(696, 704), 4, REDUCE)
        return 10 if number == 701 else 20, group("0", range(1024), 8), local

    hosts = [host(f"n{n}", {r: rank(r) for r in range(8 * n, 8 * n + 8)}) for n in range(127)]
    late = "  rank 701 has not come, and is at train.py:10, blocked (pid 801 on n87)"
    assert explanation(merge(*hosts)) == [
        "0 has not moved for 2 s:",
        f"  ranks 0 to 695 and 704 to 1015 wait in {REDUCE} number 9 (8 bytes), at train.py:30",
        f"  ranks 696 to 700, 702 and 703 have not come, and wait in {REDUCE} number 4 of group h87"
        ", at train.py:20",
        late,
        "  ranks 1016 to 1023 were not looked at, so whether they have come is unknown",
        "",
        "Group h87 has not moved for 2 s:",
        f"  ranks 696 to 700, 702 and 703 wait in {REDUCE} number 4 (8 bytes), at train.py:20",
        late,
    ]


def test_hosts_that_were_read_at_different_steps_are_not_hung(merge):
    early = host("a", {0: (1, group("0", [0, 1], 5))})
    late = host("b", {1: (1, group("0", [0, 1], 90, REDUCE, stuck=False))})
    assert explanation(merge(early, late)) == []


def test_every_rank_has_come(merge):
    both = host("a", {rank: (1, group("0", [0, 1], 5, REDUCE)) for rank in (0, 1)})
    assert explanation(merge(both))[0].endswith("though every rank has come:")


def test_a_rank_that_is_through(merge):
    ranks = {0: (1, group("0", [0, 1], 5, REDUCE)), 1: (2, group("0", [0, 1], 6, "gloo:barrier"))}
    assert explanation(merge(host("a", ranks)))[2].startswith(
        "  rank 1 has done its part, and waits in gloo:barrier number 6 of group 0, at train.py:2"
    )


def test_a_child_that_outlives_its_rank_does_not_stand_for_it(merge):
    state = host("a", {0: (1, group("0", [0, 1], 5, REDUCE)), 1: (2,)})
    state["ranks"].append({"rank": 1, "exited": True})
    assert explanation(merge(state))[2] == "  rank 1 has exited"


def test_merged_files_merge_again(merge):
    hosts = [host(f"n{rank}", {rank: (1, group("0", range(3), 5, REDUCE))}) for rank in range(3)]
    two = merge(*hosts[:2], options=["-f", "json"]).stdout
    assert merge(two, hosts[2]).stdout == merge(*hosts).stdout


def test_two_jobs_are_not_matched(merge):
    one = host("a", {0: (1, group("0", [0, 1], 5, REDUCE))})
    result = merge(one, one, options=["-f", "json"])
    assert json.loads(result.stdout)["collectives"] == []
    assert "both have rank 0" in result.stderr


def test_names_stay_text(merge):
    odd = "\x1b[2J\n"
    result = merge(host(odd, {0: (1, group(odd, [0, 1], 5, odd))}))
    assert "\x1b" not in result.stdout
    assert result.stdout.count(r"\x1b[2J\x0a") == 4


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "was not written by"),
        ('{"kind":"where","threads":[', "line 1"),
        ('{"kind":"profile","threads":[]}', "was not written by"),
        ('{"kind":"where"}', '"threads"'),
        ('{"kind":"where","threads":[{"pid":"1"}]}', '"pid"'),
        ('{"kind":"where","threads":[],"ranks":[{"rank":-1}]}', '"rank"'),
    ],
)
def test_a_wrong_file(merge, contents, message):
    result = merge(contents)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr and "0.json" in result.stderr


def test_wrong_use(merge, tmp_path):
    assert "not both" in merge("", options=["-p", "4194305"]).stderr
    assert "is being read" in merge("", options=["-o", tmp_path / "0.json"]).stderr
    assert "cannot open" in run("where", tmp_path / "none.json").stderr
    assert "cannot read" in run("where", tmp_path).stderr
