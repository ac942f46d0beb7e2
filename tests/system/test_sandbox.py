"""Each kind of sandbox, on folders that the test made."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from donewhen.errors import DonewhenError
from donewhen.system import process, warden
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox, best_kind, bubblewrap, seatbelt, usual
from support import is_alive, until

with_bubblewrap = pytest.mark.skipif(not bubblewrap.launcher(), reason="bubblewrap does not work here")
with_landlock = pytest.mark.skipif(warden.landlock_version() < 2, reason="this kernel has no Landlock")
with_seatbelt = pytest.mark.skipif(sys.platform != "darwin", reason="only macOS has Seatbelt")
BUBBLEWRAP = pytest.param("bubblewrap", marks=with_bubblewrap)
LANDLOCK = pytest.param("landlock", marks=with_landlock)
SEATBELT = pytest.param("seatbelt", marks=with_seatbelt)
each_kind = pytest.mark.parametrize("kind", [BUBBLEWRAP, LANDLOCK, SEATBELT])
on_linux = pytest.mark.parametrize("kind", [BUBBLEWRAP, LANDLOCK])


@pytest.fixture
def work(tmp_path):
    (tmp_path / "notes").write_text("mine\n")
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def run(sandbox, work, script, *, timeout=60, **options):
    said = bytearray()
    place = Place(work, dict(os.environ, LC_ALL="C"), sandbox.writing(work))
    argv = script if isinstance(script, list) else ["bash", "-c", script]
    return process.run(argv, place, timeout=timeout, stdout=said.extend, **options), said.decode()


@each_kind
def test_only_what_is_allowed_can_be_written(kind, work):
    script = "mkdir a b; echo x > a/f; ln a/f b/f; echo x > /dev/null; touch ../new; rm ../notes; echo gone > ../notes"
    assert run(Sandbox(kind), work, script)[0].code == 1
    assert (work / "b/f").exists() and sorted(os.listdir(work.parent)) == ["notes", "work"]
    assert (work.parent / "notes").read_text() == "mine\n"
    assert run(Sandbox(kind).writing(work.parent / "notes"), work, "echo allowed > ../notes")[0].code == 0


@each_kind
def test_a_refused_write_is_named_with_the_line_that_allows_it(kind, work):
    notes, sandbox = work.parent / "notes", Sandbox(kind).writing(work)
    in_python = [sys.executable, "-c", f"open('{work.parent}/new file', 'w')"]
    for script, allowed in ((f"echo > {notes}", notes), (f"mkdir {notes}-2", f"{notes}-2"), (in_python, work.parent)):
        assert f"`sandbox: {{write: [{allowed}]}}`" in sandbox.refused_write(run(sandbox, work, script)[1])
    assert sandbox.refused_write(f"bash: {work}/script: Permission denied") is None
    assert Sandbox().refused_write(f"bash: {notes}: Read-only file system") is None


def test_the_advice_never_opens_the_whole_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    advice = Sandbox("bubblewrap").refused_write(f"bash: {tmp_path}/new: Read-only file system")
    assert "create it and add `sandbox: {write: [~/new]}`" in advice


@each_kind
def test_exit_codes_come_through(kind, work):
    (work / "data").touch()
    commands = ["exit 1", "exit 75", ["./data"], ["no-such-program"], "kill -9 $$"]
    assert [run(Sandbox(kind), work, command)[0].code for command in commands] == [1, 75, 126, 127, 137]


@each_kind
def test_a_stopped_command_gets_its_signal_and_its_daemons_end(kind, work):
    daemon = "env -i sleep 60" if kind == "seatbelt" else "setsid env -i sleep 60"  # macOS has no `setsid`
    script = f"trap 'sleep 0.2; echo used; exit' INT; {daemon} & echo $! > pid; wait"

    def once_started():
        return "enough" if (work / "pid").exists() and (work / "pid").read_text() else None

    ended, said = run(Sandbox(kind), work, script, stop_signal=signal.SIGINT, tick=once_started)
    assert (ended.stopped, said) == ("enough", "used\n") and not is_alive((work / "pid").read_text())


@each_kind
def test_killing_the_runner_ends_the_command(kind, work):
    runner = f"""
import os, pathlib
from donewhen.system import place, process, sandbox
work = pathlib.Path.cwd()
process.run_script("echo $$ > pid; sleep 60", place.Place(work, os.environ, sandbox.Sandbox("{kind}").writing(work)))
"""
    with subprocess.Popen([sys.executable, "-c", runner], cwd=work) as started:
        until(lambda: (work / "pid").exists() and (work / "pid").read_text())
        assert is_alive((work / "pid").read_text())
        started.kill()
    until(lambda: not is_alive((work / "pid").read_text()))


@on_linux
def test_other_processes_are_out_of_reach(kind, work):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath, "WORD": "made-up"}) as other:
        _, said = run(Sandbox(kind), work, f"cat /proc/{other.pid}/environ; kill -0 {other.pid} || echo refused")
    assert "made-up" not in said or kind == "landlock"  # there, root still reads it
    assert "refused" in said or warden.landlock_version() < 6


@each_kind
def test_a_command_with_no_variables_still_knows_its_goal(kind, work):
    asks = "from donewhen.state.processes import descends_from as d; exit(7 if d('DONEWHEN_INSIDE_a') else 0)"
    place = Place(work, dict(os.environ, DONEWHEN_INSIDE_a="1"), Sandbox(kind))
    assert process.run(["env", "-i", sys.executable, "-c", asks], place, timeout=60, stdout=print).code == 7


@pytest.mark.parametrize("kind", [BUBBLEWRAP, SEATBELT])
def test_guarded_paths_cannot_be_read_written_or_moved_away(kind, work):
    for name in ("deep/keys/id", "deep/keys/shown", "deep/fixed", "token"):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(f"<{name}>")
    sandbox = Sandbox(kind, credentials=(work / "token",)).hiding(work / "deep/keys")
    sandbox = sandbox.reading(work / "deep/fixed").showing(work / "deep/keys/shown")
    _, said = run(
        sandbox, work, "cat token deep/keys/{id,shown}; echo > deep/fixed; mv deep moved; touch a; ln a deep/a"
    )
    assert "<deep/keys/shown>" in said and "<token>" not in said and "<deep/keys/id>" not in said
    assert (work / "deep/fixed").read_text() == "<deep/fixed>" and (work / "deep/a").exists()
    assert run(sandbox.showing_credentials(), work, "cat token")[1] == "<token>"


@with_bubblewrap
def test_bubblewraps_own_failure_is_not_the_commands(work):
    with pytest.raises(DonewhenError, match="bwrap: "):
        process.run(["true"], Place(work, {}, Sandbox("bubblewrap").hiding(work.parent)), timeout=60, stdout=print)


@with_bubblewrap
def test_a_sandbox_starts_inside_a_sandbox(work):
    asks = "from donewhen.system.sandbox import best_kind; print(best_kind())"
    assert run(Sandbox("bubblewrap"), work, [sys.executable, "-c", asks])[1] == "bubblewrap\n"


@with_seatbelt
def test_a_mac_gets_seatbelt():
    assert best_kind() == "seatbelt"


@with_seatbelt
def test_seatbelt_lets_ps_run(work):
    assert run(Sandbox("seatbelt"), work, "/bin/ps -p $$")[0].code == 0


@with_seatbelt
def test_seatbelt_opens_a_hidden_folder_above_the_command_but_not_its_files(work):
    _, said = run(Sandbox("seatbelt").hiding(work.parent), work, "ls ..; cat ../notes")
    assert "notes\nwork\n" in said and "mine" not in said


@with_seatbelt
def test_seatbelt_lets_an_agent_lock_and_replace_its_state(work):
    script = "mkdir ../notes.lock; echo new > ../notes.tmp.1; mv ../notes.tmp.1 ../notes; touch ../notes2"
    run(Sandbox("seatbelt").keeping_state_in(work.parent / "notes"), work, script)
    assert sorted(os.listdir(work.parent)) == ["notes", "notes.lock", "work"]
    assert (work.parent / "notes").read_text() == "new\n"


@with_seatbelt
def test_seatbelt_allows_apples_own_cache_folder(work):
    sandbox = Sandbox("seatbelt").writing(*seatbelt.temporary_folders(work))
    assert run(sandbox, work, 'rm "$(mktemp "$(getconf DARWIN_USER_CACHE_DIR)/test.XXXXXX")"')[0].code == 0


@with_seatbelt
def test_a_sandbox_inside_seatbelt_gets_advice(work):
    _, said = run(Sandbox("seatbelt"), work, "sandbox-exec -p '(version 1) (allow default) (deny network*)' true")
    assert "--disable-sandbox" in Sandbox("seatbelt").refused_write(said)


def test_a_seatbelt_profile_opens_only_the_hidden_folders_above_the_command(work):
    (work / "keys").mkdir()
    profile = Sandbox("seatbelt").hiding(work.parent, work / "keys").writing(work).prefix(work)[-1]
    assert re.findall(r'allow file-read-data \(literal "(.*)"', profile) == [str(work.parent)]


@each_kind
@pytest.mark.skipif(not shutil.which("just"), reason="needs just")
def test_just_runs_a_recipe_with_a_shebang(kind, work, monkeypatch):
    (work / "justfile").write_text("test:\n  #!/bin/sh\n  echo ran\n")
    (work.parent / "run").mkdir()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(work.parent / "run"))
    monkeypatch.setenv("HOME", str(work))
    assert run(Sandbox(kind).writing(*usual.caches(os.environ)), work, "just test")[1] == "ran\n"


@with_landlock
def test_a_bubblewrap_that_does_not_work_gives_way_to_landlock(work, monkeypatch):
    (work / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (work / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(work))
    monkeypatch.setattr(bubblewrap, "launcher", bubblewrap.launcher.__wrapped__)
    assert best_kind() == "landlock"


@pytest.mark.parametrize(
    "name",
    [
        "AWS_ACCESS_KEY_ID",
        "AWS_SESSION_TOKEN",
        "AZURE_CLIENT_SECRET",
        "ARM_ACCESS_KEY",
        "CLOUDSDK_AUTH_ACCESS_TOKEN",
        "KUBECONFIG",
        "GITHUB_TOKEN",
        "CI_JOB_TOKEN",
        "VAULT_TOKEN",
        "TWINE_PASSWORD",
    ],
)
def test_a_credential_is_known_by_its_name(name):
    assert usual.is_credential(name)


@pytest.mark.parametrize(
    "name",
    [
        "AWS_REGION",
        "AWS_KMS_KEY_ID",
        "GITHUB_SHA",
        "DOCKER_HOST",
        "DATABASE_URL",
        "SECRET_KEY",
        "NPM_TOKEN",
        "OPENAI_API_KEY",
        "GOOGLE_API_KEY",
        "AZURE_OPENAI_API_KEY",
    ],
)
def test_settings_and_the_keys_of_models_are_no_credentials(name):
    assert not usual.is_credential(name)
