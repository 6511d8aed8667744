"""Each way of selecting events, and that the rest cost the target nothing."""

import pytest
from harness import Tracer, trace

MATMUL, POOLING = 1 << 14, 1 << 16
BITS = [*range(25), *range(32, 42)]
NAMES = """primitive reorder shuffle concat sum convolution deconvolution eltwise lrn
    batch_normalization inner_product rnn gemm binary matmul resampling pooling reduction prelu
    softmax layer_normalization group_normalization graph gemm_api ukernel attention embedding view
    memory compile kernel pipeline vm tensor other"""


def names(result):
    return [row["name"] for row in result.rows]


def bits(target, *options, primitives=1):
    events = trace(target, f"components {primitives}", "-f", "json", *options).events
    return [event["attributes"]["number"] for event in events]


def test_each_bit_has_its_name(myrt):
    assert [row["component"] for row in trace(myrt, "components 1").rows] == NAMES.split()


@pytest.mark.parametrize("primitives", [0, 1])
def test_each_bit_selects_its_own_and_the_first_selects_every_primitive(myrt, primitives):
    for bit, name in zip(BITS, NAMES.split()):
        selected = bits(myrt, "-c", hex(1 << bit) if primitives else name, primitives=primitives)
        assert selected == ([bit] if bit else list(range(22)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("-c", "0x4020"), [5, 14]),
        (("-c", " MatMul , conv\r\n"), [5, 14]),
        (("-c", "matmul", "-c", "attention"), [14, 32]),
        (("-c", "all,-reorder"), [bit for bit in BITS if bit != 1]),
        (("-c", "-reorder,primitive"), [0, *range(2, 22)]),
        (("-c", "-primitive"), BITS[22:]),
        (("-v", "1,filter=conv"), [5, 6]),
        (("-v", "1,filter=^(?!matmul)"), BITS),
        (("-v", "1,filter=gemm"), [23]),
        (("-v", "1,filter=conv,filter=POOL"), [16]),
        (("-v", "1,filter=conv", "-c", "convolution,matmul"), [5]),
        (("-v", "filter=conv"), []),
    ],
)
def test_components(myrt, options, expected):
    assert bits(myrt, *options) == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("1", ["error", "warn"]),
        ("1,none", []),
        ("none,1", ["error", "warn"]),
        ("check", ["error", "create:check", "exec:check"]),
        ("0, Dispatch ,info", ["info", "create:dispatch"]),
        ("0,debuginfo=2", ["debuginfo"]),
        ("0,debug = 39", 2 * ["debuginfo"]),
        ("0,debuginfo=40", 3 * ["debuginfo"]),
        ("warn,filter=matmul", ["error", "warn"]),
    ],
)
def test_kinds(myrt, spec, expected):
    assert [row["operation"] for row in trace(myrt, "messages", "-v", spec).rows] == expected


def test_the_environment_gives_the_default_kinds(myrt):
    env = {"TENSORTRACE_VERBOSE": "none,info"}
    assert names(trace(myrt, "messages", env=env)) == ["status"]
    assert names(trace(myrt, "messages", "-v", "error", env=env)) == ["error 0"]


@pytest.mark.parametrize("request_", ["nest", "batched 1"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("-c", "matmul,graph"), {"inner": 1, "note": 1, "sibling": 1, "outer": 0}),
        (("-n", "*ER", "-n", "middle"), {"inner": 2, "middle": 1, "outer": 0}),
        (("-n", "inner"), {"inner": 0}),
        (("--depth", "2"), {"middle": 1, "sibling": 1, "outer": 0}),
        (("--depth", "1", "-c", "-graph"), {"middle": 0, "sibling": 0}),
    ],
)
def test_depth_counts_only_what_is_selected(myrt, request_, options, expected):
    rows = trace(myrt, request_, *options).rows
    assert {row["name"]: int(row["depth"]) for row in rows} == expected


def test_min_time_drops_short_operations_and_keeps_messages(myrt):
    assert names(trace(myrt, "nest 600000", "--min-time", "0.5 s")) == ["note", "outer"]


def test_count_ends_the_trace(myrt):
    with Tracer(myrt, "--count", 3) as tracer:
        myrt.ask("example 100")
        result = tracer.wait()
    assert (names(result), result.shown, result.status) == (3 * ["fc1"], 3, 0)


def test_arguments_are_evaluated_only_for_a_listener_and_errno_is_kept(myrt):
    assert myrt.ask(f"arguments {MATMUL}") == ["0 1"]
    assert trace(myrt, f"arguments {MATMUL}", "-c", "matmul").answer == ["3 1"]
    assert trace(myrt, f"arguments {POOLING}", "-c", "matmul").answer == ["0 1"]
    assert trace(myrt, f"arguments {MATMUL}", "-c", "-matmul").answer == ["0 1"]
    assert trace(myrt, f"arguments {MATMUL}", "-v", "warn").answer == ["1 1"]
    assert myrt.ask(f"arguments {MATMUL}") == ["0 1"]


def test_two_tracers_each_get_their_own(myrt):
    with Tracer(myrt, "-c", "graph") as first, Tracer(myrt, "-c", "attention") as second:
        myrt.ask("nest")
        assert names(first.stop()) == ["outer"]
        myrt.ask("nest")
        assert names(second.stop()) == 2 * ["middle"]
