"""The contents of tensors: TT_DUMP and --values."""

import math
import struct

import pytest
from harness import PROGRAMS, Target, build, report, run, trace

BYTES = struct.pack("<QQ", 0x3FF0C0013F800080, 0xC00A7FFF80004180)
F16, BF16, F8_E5M2, F8_E4M3 = 3, 4, 5, 6


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    source = PROGRAMS / "tensors.c"
    with Target(build(source, tmp_path_factory.mktemp("values") / "tensors")) as running:
        yield running


def dumped(target, request, *options):
    return [e["tensors"][0] for e in trace(target, request, "-f", "json", *options).events]


def as_json(number):
    return number if math.isfinite(number) else str(number)


def test_each_format_shows_a_dump(target):
    assert trace(target, "plain", "-f", "native").lines == [
        "TensorBuffer: [[1, 2.5, 3], [4, 5, 6]] shape=(2, 3)"
    ]
    (row,) = trace(target, "plain").rows
    assert (row["operation"], row["name"], row["tensors"], row["exec_time"]) == (
        ("tensor", "matrix", "out:f32:2x3", "")
    )
    assert row["attributes"] == "values:[[1,2.5,3],[4,5,6]]"
    assert dumped(target, "plain")[0]["values"] == [[1, 2.5, 3], [4, 5, 6]]


def test_wide_types(target):
    shown = {tensor["dtype"]: tensor["values"] for tensor in dumped(target, "types")}
    codes = "f64:d f32:f i64:q i32:i i16:h i8:b u64:Q u32:I u16:H u8:B bool:? ptr:Q"
    for dtype, code in (pair.split(":") for pair in codes.split()):
        assert shown[dtype] == [value for (value,) in struct.iter_unpack(code, BYTES)], dtype
    assert shown["c64"] == [list(pair) for pair in struct.iter_unpack("ff", BYTES)]
    assert shown["c128"] == [list(struct.unpack("dd", BYTES))]
    native = trace(target, "types", "-f", "native").lines
    assert native[-2] == "TensorBuffer: [1.04688-3.3125j] shape=(1)"


def e4m3(bits):
    exponent, fraction = bits >> 3 & 15, bits & 7
    size = fraction / 512 if exponent == 0 else (1 + fraction / 8) * 2.0 ** (exponent - 7)
    return math.nan if bits & 127 == 127 else -size if bits & 128 else size


@pytest.mark.parametrize(
    ("dtype", "count", "reference"),
    [
        (F16, 65536, lambda bits: struct.unpack("e", struct.pack("H", bits))[0]),
        (BF16, 65536, lambda bits: struct.unpack("f", struct.pack("I", bits << 16))[0]),
        (F8_E5M2, 256, lambda bits: struct.unpack("e", struct.pack("H", bits << 8))[0]),
        (F8_E4M3, 256, e4m3),
    ],
)
def test_every_value_of_a_small_float(target, dtype, count, reference):
    (tensor,) = dumped(target, f"every {dtype}", "--values=all")
    assert tensor["values"] == [as_json(reference(bits)) for bits in range(count)]


def test_layouts(target):
    assert trace(target, "layouts", "-f", "native").lines == [
        "TensorBuffer: 2.5 shape=()",
        "TensorBuffer: [] shape=(1099511627776, 0)",
        "TensorBuffer: [[1, 4], [2.5, 5], [3, 6]] shape=(3, 2)",
        "TensorBuffer: [6, 4, 2.5] shape=(3)",
        "TensorBuffer: [[1, 2.5], [1, 2.5]] shape=(2, 2)",
        "TensorBuffer: [nan, inf, -inf, 1e-07, 0.1] shape=(5)",
        "TensorBuffer: [1] shape=(1)",
    ]


def ends(shape, strides, edge, start=0):
    if not shape:
        return start
    indices = list(range(shape[0]))
    if shape[0] > edge:
        indices[(edge + 1) // 2 : shape[0] - edge // 2] = [None]
    return [
        "..." if i is None else ends(shape[1:], strides[1:], edge, start + i * strides[0])
        for i in indices
    ]


@pytest.mark.parametrize(
    ("options", "edge"),
    [
        ([], 18),
        (["--values=1"], 1),
        (["--values", "26"], 2),
        (["--values=27"], 3),
        (["--values=10499"], 69),
        (["--values=10500"], 70),
    ],
)
def test_a_limit_keeps_the_ends_of_each_dimension(target, options, edge):
    cube, permuted = dumped(target, "cube", *options)
    assert cube["values"] == ends([3, 50, 70], [3500, 70, 1], edge)
    assert permuted["values"] == ends([70, 3, 50], [1, 3500, 70], edge)


def test_report_narrows_the_contents_of_a_capture(target, tmp_path):
    trace(target, "cube", "-o", tmp_path / "capture", command=["record"])
    played = report("-f", "json", "--values=27", tmp_path / "capture")
    assert played.events[1]["tensors"][0]["values"] == ends([70, 3, 50], [1, 3500, 70], 3)


def test_an_ellipsis_in_text(target):
    assert trace(target, "vector 10", "-f", "native", "--values=5").lines == [
        "TensorBuffer: [0, 1, 2, ..., 8, 9] shape=(10)"
    ]
    assert "values" not in dumped(target, "vector 10", "--values=0")[0]


def test_sixteen_mebibytes_and_no_more(target):
    most = 4 << 20
    options = ["--values=all"]
    assert dumped(target, f"vector {most}", *options)[0]["values"] == list(range(most))
    assert dumped(target, f"vector {most + 1}", *options)[0]["values"] == ends(
        [most + 1], [1], most
    )


def test_contents_that_find_no_room_are_marked(target):
    (tensor,) = dumped(target, f"vector {4 << 20}", "--values=all", "--buffer", "4K")
    assert tensor["values_missing"] == "lost"


def test_device_memory_is_never_read(target):
    result = trace(target, "device", "-f", "native")
    assert result.answer == ["0", "1"]
    assert result.lines == [
        "TensorBuffer: [tensor in non-host memory type=cuda:0]",
        "TensorBuffer: [0, 0, 0, 0] shape=(4)",
    ]


def test_wild_tensors_are_marked(target):
    *events, last = trace(target, "wild", "-f", "json").events
    assert {e["name"]: e["tensors"][0]["values_missing"] for e in events} == {
        **dict.fromkeys(["wild", "kernel", "null", "runs_off", "wild_stride"], "unreadable"),
        **dict.fromkeys(["rank_1000", "negative_rank", "no_shape"], "bad_shape"),
        **dict.fromkeys(["overflow", "bytes_overflow", "negative"], "bad_shape"),
        "unknown_type": "unknown_type",
    }
    assert [e["name"] for e in events if e.get("cut")] == ["rank_1000", "negative_rank", "no_shape"]
    assert last["tensors"][0]["values"] == [[1, 2.5, 3], [4, 5, 6]]

    native = trace(target, "wild", "-f", "native").lines
    assert native[0] == "TensorBuffer: [tensor in host memory, unreadable] shape=(2)"
    assert native[5] == "TensorBuffer: [tensor in host memory of tensor type=Unknown]"
    assert native[11] == "[tensor in host memory of type=?]"


@pytest.mark.parametrize("values", [False, True])
def test_contents_are_those_of_the_moment(target, values):
    rows = trace(target, "in_place", *["--values"] * values).rows
    assert [(row["name"], row["attributes"]) for row in rows] == [
        line
        for i in (1, 2, 3)
        for line in [
            ("shape_only", ""),
            ("step", f"in0:1 out0:[{i},{i - 1}]" if values else ""),
            ("state", f"values:[{i},{i}]"),
        ]
    ]


@pytest.mark.parametrize("option", ["--values=-1", "--values=many", "--var=x", "--var="])
def test_bad_counts_are_refused(option):
    result = run(option, "--", "true")
    assert result.returncode == 2
    assert f"'{option.partition('=')[2]}' is not" in result.stderr
