"""Tracing with capabilities in place of root."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import installs
import pytest
from harness import NO_MULTI, PATIENCE, TRACER, Target, Trace

USER, OTHER_USER = 65534, 65533
OWN_JOBS = {"bpf", "perfmon"}
ANY_JOB = OWN_JOBS | {"sys_ptrace", "dac_read_search", "checkpoint_restore"}


@pytest.fixture
def public(instrumented):
    """A folder that any user may enter, with `tensortrace` and `job`."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copy(TRACER, Path(folder, "tensortrace"))
        shutil.copy(instrumented, Path(folder, "job"))
        yield Path(folder)


def as_user(user, capabilities=()):
    ambient = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    identity = ["--reuid", str(user), "--regid", str(user), "--clear-groups"]
    return ["setpriv", *identity, f"--inh-caps={ambient}", f"--ambient-caps={ambient}"]


def run_with(capabilities, public, *arguments, env=None, requests=""):
    # Through env, since setpriv still has root's capabilities when it calls exec.
    command = [*as_user(USER, capabilities), "env", public / "tensortrace", *arguments]
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, "input": requests}
    return subprocess.run(command, env=os.environ | (env or {}), check=False, **options)


def named(text):
    return {name.lower() for name in re.findall(r"CAP_(\w+)", text)}


def missing(doctor):
    return named("".join(re.findall(r"(?im)^missing .*", doctor.stdout)))


def attach(capabilities, public, owner, deleted=False, env=None):
    """Takes three events from a busy job."""
    with Target(*as_user(owner), "env", public / "job") as job:
        (worker,) = job.ask("worker")
        if deleted:
            (public / "job").unlink()
        return run_with(capabilities, public, "-p", worker, "--count", "3", env=env)


def test_two_capabilities_trace_the_users_own_job(public):
    assert Trace.of(attach(OWN_JOBS, public, USER)).shown == 3
    doctor = run_with(OWN_JOBS, public, "doctor")
    assert (doctor.returncode, missing(doctor)) == (0, ANY_JOB - OWN_JOBS)


def test_five_capabilities_trace_any_job(public):
    assert Trace.of(attach(ANY_JOB, public, OTHER_USER, deleted=True)).shown == 3
    assert missing(run_with(ANY_JOB, public, "doctor")) == set()


@pytest.mark.parametrize("withheld", sorted(ANY_JOB))
def test_each_of_the_five_is_needed_and_named(public, withheld):
    result = attach(ANY_JOB - {withheld}, public, OTHER_USER, deleted=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert named(line) == {withheld} or "`tensortrace doctor`" in line
    doctor = run_with(ANY_JOB - {withheld}, public, "doctor")
    assert (doctor.returncode, missing(doctor)) == (withheld in OWN_JOBS, {withheld})


def test_without_uprobe_multi_it_takes_cap_sys_admin(public):
    assert named(attach(ANY_JOB, public, USER, env=NO_MULTI).stderr) == {"sys_admin"}
    assert missing(run_with(ANY_JOB, public, "doctor", env=NO_MULTI)) == {"sys_admin"}
    assert Trace.of(attach({"sys_admin"}, public, USER, env=NO_MULTI)).shown == 3


def test_the_capabilities_of_a_user_namespace_do_not_count():
    command = ["unshare", "--map-root-user", TRACER, "--", "true"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, "user namespace" in result.stderr) == (1, True)


@pytest.mark.parametrize("from_file", [True, False])
def test_a_command_gets_none_of_the_capabilities(public, from_file):
    if from_file:
        installs.apt("libcap2-bin")
        subprocess.run(["setcap", "cap_bpf,cap_perfmon=ep", public / "tensortrace"], check=True)
    script = 'grep ^Cap /proc/self/status; exec "$0"'
    command = ["--", "sh", "-c", script, public / "job"]
    result = run_with([] if from_file else OWN_JOBS, public, *command, requests="child 2\n")
    assert Trace.of(result).shown == 2
    sets = dict(re.findall(r"Cap(\w+):\t(\w+)", result.stdout))
    assert [int(sets[name], 16) for name in ("Inh", "Prm", "Eff", "Amb")] == [0, 0, 0, 0]
