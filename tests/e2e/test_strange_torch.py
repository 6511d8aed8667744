"""A PyTorch whose tensors cannot be decoded still gives names and times."""

import pytest
from harness import PROGRAMS, Target, build, trace


@pytest.mark.parametrize("flags", [[], ["-DACCESSORS"]])
def test_names_and_times_without_shapes(tmp_path, flags):
    source = PROGRAMS / "strange_torch.cpp"
    with Target(build(source, tmp_path / "torch", "-rdynamic", *flags)) as target:
        result = trace(target, "go")
    assert result.answer == ["caught"]
    assert [(row["operation"], row["name"], row["tensors"]) for row in result.rows] == [
        ("exec", "aten::is_nonzero", ""),
        ("exec:failed", "aten::is_nonzero", ""),
    ]
    assert all(float(row["exec_time"]) > 0 for row in result.rows)
    complaint, boxed, _tracing, _totals = result.messages
    assert "shown without tensors: at::native::size and stride" in complaint
    assert "boxed calls" in boxed
