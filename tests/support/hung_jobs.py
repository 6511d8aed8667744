"""Made-up files of `where -f json`, for jobs larger or stranger than a test can start."""


def group(name, members, seq, waits_in=None, size=None, stuck=True):
    unfinished = [{"name": waits_in, "seq": seq, "bytes": 8, "stuck": stuck}] if waits_in else []
    return {
        "backend": "gloo",
        "group": name,
        "group_size": size or len(members),
        "members": list(members),
        "seq": seq,
        "unfinished": unfinished,
    }


def host(name, ranks):
    """`ranks` gives each rank's line of train.py, and then its groups."""
    state = {"kind": "where", "threads": [], "ranks": []}
    for rank, (line, *groups) in ranks.items():
        process = {"hostname": name, "rank": rank, "pid": 100 + rank}
        stack = [{"file": "train.py", "line": line, "function": "step"}]
        place = {"line": f"train.py:{line}", "stack": stack, "native": ["read"]}
        state["threads"].append(process | place | {"tid": 100 + rank, "state": "blocked"})
        state["ranks"].append(process | {"groups": groups})
    return state


def examples():
    world = range(3)
    yield host("a", {0: (1, group("0", world, 5, "gloo:barrier")), 1: (2, group("0", world, 4))})
    yield host("a", {n: (1, group("0", world, 5, f"gloo:{n % 2}")) for n in world})
    yield host("a", {n: (1, group(str(n), [n, 1 - n], 1, "gloo:reduce")) for n in range(2)})
    yield host("a", {0: (1, group("1", [], 1, "gloo:reduce", size=2))})
