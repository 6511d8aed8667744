"""A probe leaves every register, the flags and the red zone as it found them."""

import ctypes
import errno
from collections import Counter

import pytest
from harness import NO_MULTI, NO_SYSCALL, PROGRAMS, Target, build, trace

BREAKPOINT, SYSTEM_CALL = "cc66", "9048"  # int3 on the short nop; lea in place of the long one


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(PROGRAMS / "leaves.c", tmp_path_factory.mktemp("leaves") / "leaves")


@pytest.fixture
def leaves(program):
    with Target(program) as target:
        yield target


def kernel_makes_system_calls():
    return ctypes.CDLL(None, use_errno=True).syscall(336) < 0 and ctypes.get_errno() == errno.EPROTO


@pytest.mark.parametrize("trap", [True, False])
def test_the_headers_probe(leaves, trap):
    env = NO_SYSCALL if trap else {}
    way = SYSTEM_CALL if not trap and kernel_makes_system_calls() else BREAKPOINT
    result = trace(leaves, "header 1000", env=env)
    assert (result.answer, result.shown) == (["0", way], 1000)
    result = trace(leaves, "compiled 1000", env=env)
    assert (result.answer, result.shown) == (["0"], 1000)


@pytest.mark.parametrize("env", [{}, NO_MULTI])
def test_an_adapters_probes(leaves, env):
    result = trace(leaves, "adapter 1000", "-r", "blas", env=env)
    assert result.answer == ["0"]
    assert Counter(row["name"] for row in result.rows) == {"cblas_sgemm": 1000, "cblas_dgemm": 1000}
