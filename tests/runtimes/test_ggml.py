"""The ggml adapter, against llama.cpp's own list of nodes and against graphs with known nodes."""

import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import builds
import installs
import llama
import pytest
from harness import (
    Lines,
    Process,
    Target,
    Trace,
    Tracer,
    build,
    end_of,
    frozen,
    run,
    trace,
    wait_until,
)

GRAPHS = Path(__file__).parent / "ggml/graphs.c"
VIEWS = {"VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"}
LONG_PROMPT = "x" * 40  # from 32 tokens on, matrix products go to the BLAS back end


def whisper():
    return installs.conda("whisper", "whisper.cpp=1.8.3")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return llama.write_model(tmp_path_factory.mktemp("llama") / "tiny.gguf", 128, 2)


def nodes_of(events):
    return [each for each in events if "node" in each.get("attributes", {})]


def as_printed(event):
    """What llama-eval-callback says of a node: it shows two inputs at most."""
    *inputs, output = event["tensors"]
    dims = [[*reversed(each["shape"]), 1, 1, 1][:4] for each in (*inputs[:2], output)]
    names = event["attributes"]["inputs"].split(",")[:2]
    return event["attributes"]["node"], output["dtype"], event["name"], names, dims


def printed_nodes(text):
    for name, dtype, op, rest in re.findall(r"cb_eval: +(.*) = \((\w+)\) +(\w+)\((.*)", text):
        dims = [list(map(int, each.split(","))) for each in re.findall(r"{([\d, ]+)}", rest)]
        if op not in VIEWS:
            yield name, dtype, op, re.findall(r"(?:^|}, )([^{}]+){", rest), dims


@pytest.mark.parametrize("prompt", ["hi", LONG_PROMPT])
def test_nodes_match_eval_callback(model, tmp_path, prompt):
    command = [llama.environment() / "bin/llama-eval-callback", "-m", model, "-p", prompt, "-t", 2]
    # The tool may exit before its logging thread has printed every node.
    for _ in range(10):
        result = run("-f", "json", "-o", tmp_path / "trace", "--", *command)
        printed = list(printed_nodes(result.stdout + result.stderr))
        if printed and printed[-1][0] == "result_output":
            break
    traced = Trace((tmp_path / "trace").read_bytes(), result.stderr.splitlines(), result.returncode)
    assert (traced.status, traced.lost) == (0, 0)
    assert len(printed) > 40
    assert [as_printed(event) for event in nodes_of(traced.events)] == printed


@pytest.fixture(scope="module")
def server(model):
    with llama.Server(model, threads=2) as server:
        server.complete(LONG_PROMPT, 1)
        yield server


def served(server, prompt, tokens, *options):
    expected = server.complete(prompt, tokens)["content"]
    with Tracer(server, "-f", "json", *options) as tracer:
        assert server.complete(prompt, tokens)["content"] == expected
        result = tracer.stop()
    assert (result.status, result.lost) == (0, 0)
    assert server.complete(prompt, tokens)["content"] == expected
    return result.events


def test_server_between_two_requests(server):
    events = served(server, "hi", 4)
    graphs = [event for event in events if event["name"] == "graph"]
    assert len(graphs) == 4
    assert len(events) == len(graphs) + len(nodes_of(events))
    for graph in graphs:
        nodes = [event for event in events if event.get("parent_id") == graph["id"]]
        names = Counter(node["name"] for node in nodes)
        assert (names["MUL_MAT"], names["RMS_NORM+MUL"], names["SWIGLU"]) == (15, 5, 2)
        assert {(node["depth"], node["tid"]) for node in nodes} == {(1, graph["tid"])}
        moments = [moment for node in nodes for moment in (node["time_ns"], end_of(node))]
        moments = [graph["time_ns"], *moments, end_of(graph)]
        assert moments == sorted(moments)


def test_fused_node_has_both_names_and_the_outer_inputs(server):
    fused = served(server, "hi", 1, "-c", "layer_normalization")[0]
    assert fused["attributes"] == {
        "node": "attn_norm-0",
        "fused": "norm-0",
        "inputs": "embd,blk.0.attn_norm.weight",
    }
    assert [tensor["shape"] for tensor in fused["tensors"]] == [[6, 128], [128], [6, 128]]


def test_blas_splits_hold_their_nodes_and_gemms(server):
    events = served(server, LONG_PROMPT, 1)
    (graph,) = (event for event in events if event["name"] == "graph")
    splits = [event for event in events if event["name"] == "split"]
    assert {(split["engine"], split["parent_id"]) for split in splits} == {("blas", graph["id"])}
    for split in splits:
        inside = [event for event in events if event.get("parent_id") == split["id"]]
        work = {
            name: [event["attributes"]["flops"] for event in inside if event["name"] == name]
            for name in ("MUL_MAT", "cblas_sgemm")
        }
        assert work["MUL_MAT"] == work["cblas_sgemm"] != []
    assert Counter(event["name"] for event in events)["MUL_MAT"] == 15


@pytest.mark.parametrize(
    ("components", "names"),
    [("matmul", {"MUL_MAT", "cblas_sgemm"}), ("graph", {"graph", "split"}), ("lrn", set())],
)
def test_components(server, components, names):
    assert {event["name"] for event in served(server, LONG_PROMPT, 1, "-c", components)} == names


def test_globs_match_node_names_too(server):
    events = served(server, "hi", 1, "-n", "ffn_up-*", "-n", "get_rows")
    assert [event["name"] for event in events] == [
        "GET_ROWS",
        "MUL_MAT",
        "GET_ROWS",
        "GET_ROWS",
        "MUL_MAT",
    ]


@pytest.fixture(scope="module", params=[llama.environment, whisper], ids=["0.12.0", "0.9.5"])
def program(request, tmp_path_factory):
    flags = builds.linking(request.param(), "-lggml-base")
    builds.tidy(GRAPHS, *flags)
    return build(GRAPHS, tmp_path_factory.mktemp("ggml") / "graphs", *flags)


@pytest.fixture
def target(program):
    with Target(program) as target:
        target.ask("load")
        yield target


LAYER = [
    ("1", "matmul", "MUL_MAT", "in:q4_K:8x256 in:f32:2x3x256 out:f32:2x3x8"),
    ("1", "eltwise", "GELU", "in:f32:2x3x8 out:f32:2x3x8"),
    ("1", "reorder", "CONT", "in:f32:2x8x3/24x1x8 out:f32:2x8x3"),
    ("0", "graph", "graph", ""),
]


def outline(rows):
    return [(row["depth"], row["component"], row["name"], row["tensors"]) for row in rows]


@pytest.mark.parametrize("threads", [1, 3])
def test_each_node_once_however_many_threads(target, threads):
    rows = trace(target, f"layer {threads}").rows
    assert outline(rows) == LAYER
    assert [row["attributes"] for row in rows] == [
        f"node:product flops:{2 * 6 * 8 * 256} bytes:{8 * 144 + 4 * 6 * (256 + 8)}",
        'node:a "b",\\x0a\\x1b[2J',
        "node:turned",
        "nodes:4",
    ]


def test_back_end_loaded_after_attaching(program):
    with Target(program) as target, Tracer(target) as tracer:
        target.ask("load")
        wait_until(lambda: b"libggml-cpu" in tracer.written())
        target.ask("layer 2")
        gap, *rows = tracer.stop().rows
    assert (gap["operation"], outline(rows)) == ("gap", LAYER)


def test_work(target):
    nodes = nodes_of(trace(target, "heavy 2", "-f", "json").events)
    assert [(node["name"], node["component"], node["attributes"]["flops"]) for node in nodes] == [
        ("CONV_2D", "convolution", 2 * (8 * 8 * 5) * (3 * 2 * 4)),
        ("CONV_2D_DW", "convolution", 2 * (8 * 8 * 4) * (3 * 2)),
        ("CONV_TRANSPOSE_2D", "deconvolution", 2 * (10 * 9 * 4) * (3 * 2 * 5)),
        ("CONV_TRANSPOSE_1D", "deconvolution", 2 * (10 * 4) * (3 * 5)),
        ("OUT_PROD", "matmul", 2 * 3 * 5 * 7),
        ("MUL_MAT_ID", "matmul", 2 * 32 * 6),
        ("FLASH_ATTN_EXT", "attention", 2 * 4 * 3 * 16 * (32 + 32)),
    ]
    assert [node["name"] for node in nodes if "bytes" not in node["attributes"]] == ["MUL_MAT_ID"]


def values_of(events):
    return [
        (
            event["name"],
            [each.get("values", each.get("values_missing")) for each in event["tensors"]],
        )
        for event in events
        if event["name"] != "graph"
    ]


@pytest.mark.parametrize("threads", [1, 3])
def test_values_are_withheld_only_while_other_threads_overwrite_them(target, threads):
    events = trace(target, f"count {threads}", "--values", "-f", "json").events
    turned, scaled = [[0, 3], [1, 4], [2, 5]], [[0, 30], [10, 40], [20, 50]]
    overwritten = turned if threads == 1 else None
    arange, cont, scale, (name, cast) = values_of(events)
    assert arange == ("ARANGE", [[0, 1, 2, 3, 4, 5]])
    assert cont == ("CONT", [turned, overwritten])
    assert scale == ("SCALE", [overwritten, scaled])
    assert (name, cast[0], cast[-1]) == ("CPY", scaled, scaled)


def test_values_of_a_quantised_tensor_are_not_guessed(target):
    (_, (weights, _, product)), *_ = values_of(
        trace(target, "layer 1", "--values", "-f", "json").events
    )
    assert "type" in weights
    assert product == [[[0] * 8] * 3] * 2


def test_aborted_graph_is_failed(target):
    rows = trace(target, "abort").rows
    assert [(row["name"], row["operation"]) for row in rows] == [
        ("MUL_MAT", "exec"),
        ("graph", "exec:failed"),
    ]


def test_losses_are_counted(target):
    with Tracer(target, "--buffer", "64K") as tracer:
        with frozen(tracer.pid):
            target.ask("repeat 500")
        result = tracer.stop()
    assert result.lost > 0
    assert result.shown + result.lost == 500 * len(LAYER)


def test_unknown_layout_leaves_graphs_and_says_why(tmp_path):
    """A base library whose tensors keep their names elsewhere, by its own accessor."""
    prefix = llama.environment()
    code = (prefix / "lib/libggml-base.so").read_bytes()
    get_name = bytes.fromhex("488d8700010000c3")  # lea rax, [rdi + 256]; ret
    assert code.count(get_name) == 1
    (tmp_path / "libggml-base.so.0").write_bytes(
        code.replace(get_name, bytes.fromhex("488d8708010000c3"))
    )
    flags = [f"-isystem{prefix}/include", f"-L{prefix}/lib", "-lggml-base"]
    program = build(GRAPHS, tmp_path / "graphs", *flags, f"-Wl,-rpath,{tmp_path}:{prefix}/lib")
    with Target(program) as target:
        target.ask("load")
        result = trace(target, "layer 2")
    assert outline(result.rows) == LAYER[-1:]
    assert "without their nodes: ggml_get_name does not find" in result.messages[0]


def test_stripped_back_end_says_what_is_missing(tmp_path):
    library = llama.environment() / "lib/libggml-blas.so"
    subprocess.run(["strip", "-o", tmp_path / "stripped.so", library], check=True)
    assert "back end is stripped" in run("list", tmp_path / "stripped.so").stderr


class WhisperBench(Process):
    """Runs the encoder of a model that has no weights, which whisper.cpp allows for tests."""

    def __init__(self, path, frames, width):
        vocabulary, heads, layers, mels, bins = 51864, 2, 1, 80, 201
        sizes = [vocabulary, frames, width, heads, layers, 448, width, heads, layers, mels, 1]
        path.write_bytes(
            b"lmgg" + struct.pack("13i", *sizes, mels, bins) + bytes(4 * mels * bins + 4)
        )
        command = [whisper() / "bin/whisper-bench", "-m", path, "-t", "1"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        Lines(self.process.stderr).until("system_info")


def test_whisper(tmp_path):
    with (
        WhisperBench(tmp_path / "empty.bin", frames=64, width=128) as bench,
        Tracer(bench, "-n", "MUL_MAT", "--count", 100) as tracer,
    ):
        rows = tracer.wait().rows
    assert {row["operation"] for row in rows} == {"exec"}
    assert any(row["tensors"].startswith("in:f16:51864x128 ") for row in rows)
