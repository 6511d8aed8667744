"""The files of a process share each thread's spans and batch, however they were loaded."""

import shutil

import pytest
from control import control_block
from harness import OLD_HEADERS, PROGRAMS, Target, Trace, Tracer, build, run, trace, wait_until


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("layers"), PROGRAMS / "layers.c"
    build(source, folder / "host", "-DTT_DISABLE")
    build(source, folder / "exporting host", "-rdynamic")
    build(source, folder / "old exporting host", "-rdynamic", headers=OLD_HEADERS)
    build(source, folder / "old", "-DLIBRARY", "-shared", "-fPIC", headers=OLD_HEADERS)
    build(source, folder / "new", "-DLIBRARY", "-shared", "-fPIC")
    shutil.copy(folder / "new", folder / "other new")
    return folder


def assert_nested(events, count):
    outer = {event["id"]: event for event in events if event["name"] == "outer"}
    inner = [event for event in events if event["name"] == "inner"]
    assert len(outer) == len(inner) == count
    assert {event.get("parent_id") for event in inner} == outer.keys()
    assert all(event["tid"] == outer[event["parent_id"]]["tid"] for event in inner)


@pytest.mark.parametrize(
    ("host", "outer", "inner"),
    [
        ("host", "new", "other new"),
        ("exporting host", "old", "new"),
        ("old exporting host", "new", "old"),
    ],
)
def test_a_batch_across_libraries(built, host, outer, inner):
    command = built / host, built / outer, built / inner
    with Target(*command) as target, Tracer(target, "-f", "json") as tracer:
        target.ask("batched 500")
        wait_until(lambda: tracer.written().count(b'"outer"') == 500)
        assert control_block(tracer)["records"] < 250
        assert_nested(tracer.stop().events, 500)


@pytest.mark.parametrize("preloaded", [False, True])
@pytest.mark.parametrize(("outer", "inner"), [("old", "new"), ("new", "old")])
def test_libraries_of_different_releases_nest_in_a_batch_scope(built, outer, inner, preloaded):
    env = {"LD_PRELOAD": str(built / outer)} if preloaded else {}
    with Target(built / "host", built / outer, built / inner, env=env) as target:
        assert_nested(trace(target, "batched 500", "-f", "json").events, 500)


def test_a_thousand_threads_inside_spans_at_once(built):
    with Target(built / "host", built / "new", built / "other new") as target:
        assert_nested(trace(target, "crowd 1000", "-f", "json").events, 1000)


def test_threads_that_get_no_memory_send_marked_events(built):
    with Target(built / "host", built / "new") as target:
        events = trace(target, "crowd_without_memory 100", "-f", "json").events
    assert len(events) == 200
    assert {(event["name"], event.get("cut", False)) for event in events} == {
        ("outer", False),
        ("inner", False),
        ("", True),
    }


def test_a_thread_gets_the_memory_of_one_that_ended_and_none_of_its_spans(built):
    with Target(built / "host", built / "new") as target, Tracer(target) as tracer:
        assert target.ask("successors 10") == target.ask("successors 500")
        assert tracer.stop().columns("name", "depth") == 510 * [("last", "2")]


def test_a_child_is_inside_the_spans_that_its_parent_forked_in(built, tmp_path):
    command = built / "host", built / "new"
    result = Trace.of(run("-o", tmp_path / "rows", "--", *command, input="forked\n"))
    result.output = (tmp_path / "rows").read_bytes()
    assert ("child", "2") in result.columns("name", "depth")
