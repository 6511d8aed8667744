import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(scope="session")
def sanitizer_logs():
    """Where a sanitized tracer writes its reports, whichever user it runs as."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o1733)
    with pytest.MonkeyPatch.context() as patch:
        for variable in "ASAN_OPTIONS", "UBSAN_OPTIONS":
            patch.setenv(variable, f"log_path={folder}/report:print_stacktrace=1")
        yield folder
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_logs):
    """A report fails the test, even one that expects the tracer to fail."""
    yield
    reports = []
    for log in sanitizer_logs.iterdir():
        reports.append(log.read_text(errors="replace"))
        log.unlink()
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def build_folder_keeps_its_owner():
    """Tests run under sudo, so one that calls make must give it a BUILD of its own."""
    build = Path(__file__).parents[1] / "build"

    def foreign():
        command = ["find", build, "-ignore_readdir_race", "!", "-uid", str(build.stat().st_uid)]
        return set(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout.splitlines())

    before = foreign()
    yield
    assert foreign() <= before
