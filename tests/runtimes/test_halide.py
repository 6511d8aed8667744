"""The adapter and the bridge on real Halide, with its own text and packets as the reference."""

import struct
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import builds
import installs
import pytest
from control import records_read
from harness import ROOT, Target, Trace, Tracer, build, make_in, run, trace, wait_until

HERE = Path(__file__).parent / "halide"
BRIDGE = ROOT / "tools/halide/bridge.c"
STEPS = ("-v", "trace_loads,trace_stores")
SERIAL = ["mixed 3", "types 40", "lanes 2"]
BEGINNINGS, ENDS = (2, 4, 6, 8), (3, 5, 7, 9)

Packet = namedtuple("Packet", "id type event parent index coordinates value func tag")


def packets(data):
    """Leaves out only the padding, which Halide does not clear."""
    found, at = [], 0
    while at < len(data):
        size, own, *kind, event, parent, index, count = struct.unpack_from("<IiBBHiiii", data, at)
        value = at + 28 + 4 * count
        text = value + kind[2] * ((kind[1] + 7) // 8)
        func, tag, *_ = data[text : at + size].split(b"\0")
        assert size == (text - at + len(func) + len(tag) + 2 + 3) // 4 * 4
        parts = data[at + 28 : value], data[value:text], func, tag
        found.append(Packet(own, tuple(kind), event, parent, index, *parts))
        at += size
    return found


@pytest.fixture(scope="module")
def shared_bridge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    make_in(folder, "halide-bridge")
    return folder / "libtensortrace-halide.so"


class Halide:
    def __init__(self, version, folder, shared_bridge):
        self.version, self.folder = version, folder
        self.script = [builds.halide_python(version), HERE / "pipelines.py"]
        self.objects = builds.halide_objects(version, folder)
        self.stock = self.link("stock", *self.objects)
        # How to start a target for each way in, and the same pipelines as Halide alone runs them.
        self.ways = {
            "adapter": ([self.stock], [self.stock]),
            "aot_bridge": ([self.link("bridged", BRIDGE, *self.objects)], [self.stock]),
            "python_bridge": ([*self.script, "serve", shared_bridge], [*self.script, "serve"]),
        }

    def link(self, name, *inputs):
        return builds.halide_program(self.version, self.folder / name, *inputs)


@pytest.fixture(scope="module", params=[14, 21])
def halide(request, tmp_path_factory, shared_bridge):
    return Halide(request.param, tmp_path_factory.mktemp("halide"), shared_bridge)


@pytest.fixture(params=["adapter", "aot_bridge", "python_bridge"])
def way(request, halide):
    return halide.ways[request.param]


def traced(command, requests, *options):
    with (
        Target(*command, env={"HL_NUM_THREADS": "4"}) as target,
        Tracer(target, *options) as tracer,
    ):
        for request in requests:
            target.ask(request)
        result = tracer.stop()
    assert (result.status, result.lost) == (0, 0), result.messages
    return result


def own_text(command, requests):
    with Target(*command) as target:
        return [line for request in requests for line in target.ask(request)]


def own_packets(command, requests, path):
    with Target(*command, env={"HL_TRACE_FILE": str(path)}) as target:
        for request in requests:
            target.ask(request)
    return packets(path.read_bytes())


def test_native_text_equals_halides_own(way):
    ours, theirs = way
    expected = own_text(theirs, SERIAL)
    assert len({line.split(".")[0].rsplit(" ", 1)[0] for line in expected}) == 11
    assert traced(ours, SERIAL, *STEPS, "-f", "native").lines == expected


def test_binary_trace_equals_hl_trace_file(way, tmp_path):
    ours, theirs = way
    expected = own_packets(theirs, SERIAL, tmp_path / "trace")
    assert {packet.event for packet in expected} == set(range(11))
    assert packets(traced(ours, SERIAL, "-f", "halide").output) == expected


def test_a_capture_gives_the_same_packets(halide, tmp_path):
    expected = own_packets([halide.stock], SERIAL, tmp_path / "trace")
    requests = "".join(f"{request}\n" for request in SERIAL)
    run("record", *STEPS, "-o", tmp_path / "capture", "--", halide.stock, input=requests)
    report = run("report", "-f", "halide", tmp_path / "capture", text=False)
    assert packets(report.stdout) == expected


@pytest.mark.parametrize("name", ["adapter", "aot_bridge"])
def test_an_event_that_is_cut_is_left_out_and_counted(halide, name, tmp_path):
    whole = own_packets([halide.stock], ["wordy 1"], tmp_path / "trace")
    result = traced(halide.ways[name][0], ["wordy 1"], "-f", "halide")
    assert packets(result.output) == [packet for packet in whole if len(packet.tag) < 5000]
    assert any("leaves out 1 events" in message for message in result.messages)


def lineages(found):
    """Each packet without ids, with the same of its parent. All must come while that is open."""
    alive, lineage = {0: None}, Counter()
    for packet in found:
        assert packet.parent in alive, packet
        bare = packet._replace(id=0, parent=alive[packet.parent])
        lineage[bare] += 1
        if packet.event in BEGINNINGS:
            alive[packet.id] = bare
        elif packet.event in ENDS:
            del alive[packet.parent]
    # Halide begins an async Func's realization on both sides, and ends it on one.
    assert {(left.event, left.func) for left in alive.values() if left} == {(2, b"early")}
    assert len({packet.id for packet in found}) == len(found)
    return lineage


def test_parallel_events_all_arrive_inside_their_parents(way, tmp_path):
    ours, theirs = way
    requests = ["threads 500", "forked 2000"]  # long enough for workers to join in
    expected = lineages(own_packets(theirs, requests, tmp_path / "trace"))
    assert lineages(packets(traced(ours, requests, "-f", "halide").output)) == expected


def test_parents_are_found_across_threads(way):
    rows = 500 if way[0] == way[1] else 4000  # the adapter is slower
    options = "-v", "store", "-n", "threads", "-f", "json", "--buffer", "64M"
    for _ in range(10):  # on a busy machine one thread may take every task
        events = traced(way[0], [f"threads {rows}"], *options).events
        stores = [e for e in events if (e["kind"], e["name"]) == ("store", "threads")]
        assert len(stores) == 8 * rows
        if len({store["tid"] for store in stores}) > 1:
            break
    else:
        pytest.fail("no other thread ever ran a task")
    by_id = {event["id"]: event for event in events}
    (parent,) = {store["parent_id"] for store in stores}
    assert by_id[parent]["tid"] == by_id[parent]["pid"]  # whichever thread sent it
    assert (by_id[parent]["name"], by_id[parent]["attributes"]["step"]) == ("threads", "produce")


def test_a_worker_first_sends_the_batch_of_the_thread_that_waits_for_it(halide):
    bridged, stock = halide.ways["aot_bridge"]
    requests = ["own_workers", "threads 3", "threads 2"]
    events = traced(bridged, requests, *STEPS, "-f", "json").events
    produces = [e for e in events if e["attributes"].get("step") == "produce"]
    assert {(e["name"], e["tid"] == e["pid"]) for e in produces} == {
        ("threads", True),
        ("row", False),
    }
    assert traced(bridged, requests, *STEPS, "-f", "native").lines == own_text(stock, requests)


def test_kinds_and_names_select(way):
    ours, theirs = way
    lines = own_text(theirs, ["mixed 2"])
    expected = [line for line in lines if " pair." in line and not line.startswith("Load")]
    assert any(line.startswith("Store") for line in expected)
    assert traced(ours, ["mixed 2"], "-v", "store", "-n", "pa*", "-f", "native").lines == expected


def test_by_default_a_pipeline_is_one_span(way):
    events = traced(way[0], ["mixed 2"] * 2, "-f", "json").events
    found = [(e["runtime"], e["kind"], e["component"], e["name"], e["status"]) for e in events]
    assert found == [("halide", "exec", "pipeline", "mixed", "ok")] * 2


def test_a_failed_pipeline_keeps_its_last_events_and_encloses_no_others(way):
    requests = ["failing 1", "mixed 1"]
    ahead_of_time = len(way[0]) == 1
    if ahead_of_time:
        requests.insert(0, "ignore_errors")
    events = traced(way[0], requests, "-v", "profile_exec,store", "-f", "json").events
    assert sum((e["kind"], e["name"]) == ("store", "failing") for e in events) == 2
    failed, mixed = (event for event in events if event["kind"] == "exec")
    assert (failed["name"], mixed["name"], mixed["status"]) == ("failing", "mixed", "ok")
    assert (
        failed["status"] == "failed" if ahead_of_time else failed["attributes"]["end"] == "unseen"
    )
    assert mixed["depth"] == 0


def test_the_bridge_sends_the_events_before_an_abort(halide):
    command = ["-v", "store", "-f", "native", "--", *halide.ways["aot_bridge"][0]]
    lines = run(*command, input="failing 1\n").stdout.splitlines()
    assert "Store failing.0(1, 0) = 1.000000" in lines


def test_the_bridge_batches_small_realizations(halide):
    with Target(*halide.ways["aot_bridge"][0]) as target, Tracer(target, *STEPS) as tracer:
        target.ask("mixed 100")
        wait_until(lambda: b"end_pipeline" in tracer.written())
        packets_read = records_read(tracer)
        assert tracer.stop().shown > 50 * packets_read > 0


def test_the_bridge_is_silent_until_someone_attaches(halide):
    with Target(*halide.ways["aot_bridge"][0]) as target:
        assert target.ask("mixed 2") == []
        assert packets(trace(target, "mixed 2", "-f", "halide").output)[0].id == 1


def test_the_adapter_takes_ids_from_a_programs_own_handler(halide):
    found = packets(traced([halide.stock], ["own_handler", "mixed 1"], "-f", "halide").output)
    assert {packet.id - packet.event for packet in found} == {1000}


def check_plain(program):
    events = traced([program], ["plain 0"], "-v", "1,memory", "-f", "json").events
    alloc, loop, free, pipeline = events
    assert (pipeline["name"], pipeline["status"]) == ("plain", "ok")
    image, result = pipeline["tensors"]
    assert (image["role"], image["dtype"], image["shape"]) == ("in", "u8", [3, 200, 300])
    assert image["strides"] == [200 * 320, 320, 1]
    assert (result["role"], result["dtype"], result["shape"]) == ("out", "f32", [200, 300])
    assert {event["parent_id"] for event in (alloc, loop, free)} == {pipeline["id"]}
    assert 0 < loop["duration_ns"] < pipeline["duration_ns"]
    assert (alloc["name"], free["name"]) == ("alloc", "free")
    assert 0 <= alloc["attributes"]["bytes"] - 4 * 200 * 300 < 64  # Halide pads
    assert free["attributes"] == {**alloc["attributes"], "live_bytes": 0}
    return loop


def test_an_untraced_pipeline_shows_buffers_loops_and_allocations(halide):
    loop = check_plain(halide.stock)
    assert loop["name"] == "grey"
    assert loop["attributes"] == {"parallel": "y", "stage": 0, "tasks": 200}


def test_pipelines_in_a_stripped_library(halide):
    library = halide.folder / "libpipelines.so"
    flags = ["-shared", "-s", "-fuse-ld=lld", "-o", library]
    subprocess.run(["gcc", *flags, *halide.objects], check=True)
    assert check_plain(halide.link("dynamic", library))["name"] == "grey"


def test_buffers_have_contents(halide):
    options = ["-n", "plain", "--values=200000", "-f", "json"]
    (pipeline,) = traced([halide.stock], ["plain 0"], *options).events
    image, result = (tensor["values"] for tensor in pipeline["tensors"])
    assert image == [
        [[7 * ((x, y, c) == (1, 0, 0)) for x in range(300)] for y in range(200)] for c in range(3)
    ]
    assert result == [[9 * pixel + 6 for pixel in row] for row in image[0]]


def test_find_scans_the_floating_point_buffers(halide):
    result = traced([halide.stock], ["plain 0"], "-n", "plain", "--find", "nan")
    assert result.messages[-2].endswith("scanned 1 tensors of 1 operations for nan: 0 findings")


def test_bad_calls_are_marked(halide):
    with Target(halide.stock) as target:
        target.ask("ignore_errors")
        with Tracer(target, "-f", "json") as tracer:
            answers = [" ".join(target.ask(f"plain {fault}")) for fault in (1, 2, 3, 4)]
            events = tracer.stop().events
    spans = [event for event in events if event["kind"] == "exec"]
    assert [span["status"] for span in spans] == ["failed", "failed", "ok", "failed"]
    assert [span["depth"] for span in spans] == [0] * 4
    no_buffer, _, query, huge_rank = spans
    assert no_buffer["cut"] and huge_rank["cut"]
    assert query["attributes"] == {"query": "bounds"}
    errors = [event["name"] for event in events if event["kind"] == "error"]
    assert len(errors) == 3 and all(errors)
    assert all(answer.startswith(error) for answer, error in zip(answers[:2] + answers[3:], errors))


def test_list_names_the_pipelines(halide):
    listing = run("list", halide.stock).stdout
    assert all(path.stem in listing for path in halide.objects)


def test_the_bridge_preloads_into_a_jit_program(shared_bridge, tmp_path):
    installs.apt("libhalide14-0-dev")
    flags = ["-O0", "-g0", "-std=c++17", "-isystem", builds.HALIDE_14_HEADERS, "-lHalide14"]
    program = build(HERE / "jit.cpp", tmp_path / "jit", *flags)
    own = subprocess.run([program], capture_output=True, text=True, check=True)
    result = run(*STEPS, "-f", "native", "--", "env", f"LD_PRELOAD={shared_bridge}", program)
    assert "Store square.0(2) = 4" in result.stdout
    assert Trace.of(result).lines == (own.stdout + own.stderr).splitlines()


@pytest.mark.parametrize("source", ["aot.c", "jit.cpp"])
def test_sources_pass_the_linter(source):
    installs.apt("libhalide14-0-dev")
    standard = "-std=c++17" if source.endswith(".cpp") else "-std=gnu11"
    builds.tidy(HERE / source, "-isystem", builds.HALIDE_14_HEADERS, standard)
