import builds
import pytest
from harness import PROGRAMS, Target, build


@pytest.fixture(scope="session")
def instrumented(tmp_path_factory):
    return build(PROGRAMS / "instrumented.c", tmp_path_factory.mktemp("built") / "instrumented")


@pytest.fixture(scope="session")
def family(tmp_path_factory):
    return build(PROGRAMS / "family.c", tmp_path_factory.mktemp("built") / "family")


@pytest.fixture(scope="session")
def plug_in(tmp_path_factory):
    """The environment in which the `plug_in` request finds its library."""
    library = tmp_path_factory.mktemp("built") / "a plug-in.so"
    return {"PLUG_IN": str(build(PROGRAMS / "plug_in.c", library, "-shared", "-fPIC"))}


@pytest.fixture
def job(family):
    with Target(family) as target:
        yield target


@pytest.fixture
def myrt(instrumented, plug_in):
    with Target(instrumented, env=plug_in) as target:
        yield target


@pytest.fixture(scope="session")
def restless(tmp_path_factory):
    """The command of that job, in the folder that has its plug-ins."""
    folder = tmp_path_factory.mktemp("restless")
    return ["env", "-C", folder, builds.restless(folder)]
