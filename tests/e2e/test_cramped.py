"""A traced span calls no allocator and takes little stack, wherever its code was loaded."""

import shutil

import pytest
from control import control_block
from harness import PROGRAMS, Target, Tracer, build, trace, wait_until

SPAN, BATCH, MESSAGE, REAL_MESSAGE = range(4)
# As docs/runtimes/instrumenting.md states them.
STACK_BYTES = {SPAN: 1000, BATCH: 1000, MESSAGE: 2500, REAL_MESSAGE: 4000}
COPIES = 40


@pytest.fixture(scope="module", params=["gcc", "clang"])
def built(request, tmp_path_factory):
    """With lazy binding, under which a function's first call runs the dynamic linker."""
    folder, source = tmp_path_factory.mktemp("cramped"), PROGRAMS / "cramped.c"
    variants = {"pie": "", "no-pie": "-no-pie -fno-pie", "library": "-DLIBRARY -shared -fPIC"}
    for name, flags in variants.items():
        flags += " -Wl,-z,lazy -U_FORTIFY_SOURCE"
        build(source, folder / name, *flags.split(), compiler=request.param)
    for number in range(COPIES):
        shutil.copy(folder / "library", folder / f"library.{number}")
    return folder


def start(built, where, events):
    if where == "library":
        target = Target(built / "pie", env={"PLUG_IN": str(built / "library")})
    else:
        target = Target(built / where)
    target.ask(f"choose {events}")
    return target


def test_a_first_span_in_a_handler_that_interrupts_malloc(built):
    with start(built, "library", SPAN) as target:
        assert trace(target, "interrupt_malloc 50").shown == 50


def test_no_allocation_in_a_library_before_or_after_others_are_loaded(built):
    with start(built, "library", SPAN) as target:
        result = trace(target, f"allocations {COPIES}")
    assert result.answer == ["0", "0"]
    assert result.columns("name").count(("span",)) == 2


@pytest.mark.parametrize("where", ["pie", "library"])
def test_no_allocation_in_a_batch_whose_pthread_key_is_past_the_first_block(built, where):
    with start(built, where, SPAN) as target, Tracer(target) as tracer:
        target.ask("take_keys 40")
        assert target.ask("allocations_in_batch 500") == ["0"]
        wait_until(lambda: tracer.written().count(b",span,") == 500)
        assert control_block(tracer)["records"] < 250


@pytest.mark.parametrize("where", ["pie", "no-pie", "library"])
@pytest.mark.parametrize("events", STACK_BYTES)
def test_the_stack_of_a_first_event(built, where, events):
    with start(built, where, events) as target:
        result = trace(target, "stack")
    assert result.shown == (2 if events == BATCH else 1)
    assert int(result.answer[0]) < STACK_BYTES[events]


@pytest.mark.parametrize("where", ["pie", "library"])
def test_the_stack_of_a_span_that_interrupts_another_event(built, where):
    with start(built, where, SPAN) as target:
        result = trace(target, "stack_in_handler")
    assert result.columns("name", "tensors") == [("span", "in:f32:2x3"), ("interrupted", "")]
    assert int(result.answer[0]) < STACK_BYTES[SPAN]
