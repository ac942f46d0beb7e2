"""Every kind of check, in each status that it can have."""

import contextlib
import http.server
import json
import threading
import time
import unicodedata

import pytest

from donewhen.system.sandbox import best_kind
from support import FIX, PYTEST, SHOP, Project, ended, free_port, row


def expect(project, *table, **parameters):
    """Audit one requirement for each (check, status, part of the evidence)."""
    project.goal(requirements=[{"id": f"r{n}", "checks": [check]} for n, (check, *_) in enumerate(table)])
    result = project.audit(**parameters)
    for found, (check, status, *said) in zip(result.requirements, table, strict=False):
        assert (check, found.status) == (check, status), found.evidence
        assert all(words in found.evidence for words in said), found.evidence
    assert len(result.requirements) >= len(table), result.reason


def test_file(repo):
    accents = unicodedata.normalize("NFD", "café\r\n日本語\r\n").encode("utf-8-sig")
    repo.write({"blank": b"\xef\xbb\xbf \r\n", "mes notes/é.md": accents, "big": "x" * ((1 << 20) - 3) + "needle"})
    repo.write(
        {"wide": "café\r\n".encode("utf-16"), "wide blank": "\r\n".encode("utf-16"), "old": "café".encode("cp1252")}
    )
    repo.sh("mkfifo pipe")
    expect(
        repo,
        ({"file": "absent"}, "missing", "does not exist"),
        ({"file": "blank"}, "missing", "empty"),
        ({"file": "wide blank"}, "missing", "empty"),
        ({"file": "wide", "contains": "café"}, "proved"),
        ({"file": "old", "contains": "café"}, "missing", "not UTF-8"),
        ({"file": "pipe"}, "missing", "not a file"),
        ({"file": "mes notes/é.md", "contains": "café\n日本語"}, "proved"),
        ({"file": "big", "contains": "needle"}, "proved"),
        ({"file": "README.md", "contains": "A.project"}, "contradicted"),
        ({"file": "README.md", "fresh": True}, "weak", "no baseline"),
    )


def test_json_and_cursor(repo):
    good = json.dumps({"n": 0, "名": "é", "iteration": 2, "completed_steps": ["a", 2]}, ensure_ascii=False, indent=1)
    repo.write(
        {
            "good.json": good,
            "a b/saved.json": good.replace("\n", "\r\n").encode("utf-8-sig"),
            "wide.json": good.encode("utf-16"),
            "twice.json": '{"ok": false, "ok": true}',
            "nan.json": "[NaN]",
            "deep.json": "[" * 100_000,
            "flag.json": '{"iteration": true, "completed_steps": []}',
            "schemas/s.json": b'\xef\xbb\xbf{"properties": {"n": {"$ref": "n.json"}}}',
            "schemas/n.json": '{"minimum": 1}',
            "schemas/ok.json": '{"required": ["n"]}',
        }
    )
    with (repo.root / "huge.json").open("wb") as huge:
        huge.write(b"1")
        huge.truncate(100_000_001)
    repo.sh("echo huge.json > .gitignore")
    expect(
        repo,
        *(({"json": name, "jq": '.["名"] == "é"'}, "proved") for name in ("good.json", "a b/saved.json", "wide.json")),
        ({"json": "good.json", "jq": ".n", "schema": "schemas/ok.json"}, "proved"),
        ({"json": "good.json", "jq": "empty"}, "contradicted", "no result"),
        ({"json": "good.json", "jq": ".n, .absent"}, "contradicted", "null"),
        ({"json": "good.json", "jq": 'error("no")'}, "contradicted"),
        ({"json": "good.json", "jq": "true, halt_error"}, "contradicted"),
        ({"json": "good.json", "jq": "repeat(true)", "timeout": 1}, "missing", "timed out"),
        ({"json": "good.json", "schema": "schemas/s.json"}, "contradicted", "$.n"),
        ({"json": "good.json", "schema": "absent.json"}, "missing", "schema"),
        ({"json": "twice.json", "jq": ".ok"}, "contradicted", "ambiguous"),
        ({"json": "nan.json"}, "contradicted", "NaN"),
        ({"json": "deep.json"}, "contradicted"),
        ({"json": "huge.json"}, "missing", "100 MB"),
        ({"cursor": "a b/saved.json", "steps": ["a", 2]}, "proved"),
        ({"cursor": "good.json", "steps": ["b"]}, "contradicted", "lacks 1 step: b"),
        ({"cursor": "flag.json"}, "contradicted"),
    )


def test_command(repo):
    shared = 'echo x >> "$SIDE/shared"; seq 900000'
    expect(
        repo,
        ("grep -q project README.md", "proved", "never seen to fail"),
        ("false | cat", "contradicted"),
        ("! no-such-tool TODO 2>/dev/null", "missing", "not on PATH"),
        ("python -S -m pytest", "missing", "not installed"),
        ({"command": f"echo {'a' * 60}b", "expect": "^(a|aa)+$", "timeout": 0.5}, "missing", "timed out"),
        ("./not-written-yet", "missing"),
        ("grep -q absent README.md || true", "weak", "cannot fail"),
        ({"command": "sleep 60", "timeout": 0.3}, "missing", "timed out"),
        ({"command": "test a; exit 75", "timeout": 1}, "missing", "not known"),
        ('test -e "$SIDE/up" || { touch "$SIDE/up"; exit 75; }', "proved"),
        ({"command": shared, "expect": "^450000$"}, "proved"),
        ({"command": shared, "expect": "^0$"}, "contradicted"),
        ({"command": r"printf '\033[32mok\033[0m\r\n'", "expect": "^ok$"}, "proved"),
        ({"command": 'test -e "$SIDE/2nd" || { touch "$SIDE/2nd"; false; }', "repeat": 2}, "weak", "some of the time"),
        ('test -z "$(cat)$PREFECT_API_URL" && [[ $GOFLAGS == *-count=1 && $DONEWHEN_GOAL == g ]]', "proved"),
    )
    assert (repo.side / "shared").read_text() == "x\n"


CASE = '<testcase classname="c" name="ok"/>'
REPORTS = [
    (f"\ufeff<testsuites>{CASE}<testsuite><testsuite>{CASE}</testsuite></testsuite></testsuites>", "proved", "2 tests"),
    (f'<testsuite xmlns="urn:x">{CASE}<testcase name="n" status="notrun"/></testsuite>', "proved", "1 skipped"),
    (f'<testsuite>{CASE}<testcase name="n"><skipped/><error/></testcase></testsuite>', "contradicted", "1 of 2"),
    (f'<testsuite>{CASE}<testcase name="n" status="fail"/></testsuite>', "contradicted"),
    (f'<testsuites errors="1"><testsuite>{CASE}</testsuite></testsuites>', "contradicted", "header"),
    (f'<testsuite>{CASE}<error message="no class"/></testsuite>', "contradicted", "no class"),
    ('<testsuite failures="1"><testcase name="n"><flakyFailure/></testcase></testsuite>', "weak", "rerun"),
    ('<testsuite tests="9"><testcase name="n"><skipped/></testcase></testsuite>', "missing", "no test ran"),
    (f"<testsuite>{CASE}", "missing", "not readable"),
    ('<!DOCTYPE t [<!ENTITY a "aaaa">]><testsuite><testcase name="&a;"/></testsuite>', "missing", "entities"),
]


def test_junit_reports(repo):
    repo.write({f"{n}.xml": report for n, (report, *_) in enumerate(REPORTS)})
    expect(
        repo,
        *(({"tests": f'cp {n}.xml "$DONEWHEN_JUNIT"'}, *wanted) for n, (_, *wanted) in enumerate(REPORTS)),
        (
            {"tests": "mkdir -p out; cp 0.xml out/a.xml; cp 0.xml out/b.xml", "report": "out/*.xml", "min_tests": 4},
            "proved",
        ),
        ({"tests": "test a", "report": "0.xml"}, "missing", "during this run"),
        ({"tests": 'cp 1.xml "$DONEWHEN_JUNIT"', "min_tests": 2}, "weak"),
        ({"tests": 'cp 0.xml "$DONEWHEN_JUNIT"; false', "cases": "ok"}, "contradicted"),
        ({"tests": 'cp 2.xml "$DONEWHEN_JUNIT"; exit 1', "cases": "^ok$"}, "proved"),
        ({"tests": 'cp 2.xml "$DONEWHEN_JUNIT"; false', "cases": "^ok$"}, "weak"),
        ({"tests": 'head -c 100000001 /dev/zero > "$DONEWHEN_JUNIT"'}, "missing", "100 MB"),
    )


class Health(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/old":
            return self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html; charset=iso-8859-1\r\n\r\ncaf\xe9")
        if self.path == "/drip":
            with contextlib.suppress(OSError):
                for line in (b"HTTP/1.0 200 OK", *[b"A: b"] * 20, b""):
                    self.wfile.write(line + b"\r\n")
                    time.sleep(0.1)
            return None
        allowed = self.headers["Authorization"] in (None, "Bearer made-up-token")
        self.send_response({"/": 200, "/moved": 302}.get(self.path, 404) if allowed else 401)
        self.send_header("Location", "/")
        self.end_headers()
        return self.wfile.write(b'{"version": "2"}')

    def log_message(self, *args):
        pass


def test_http(repo):
    repo.env["SITE_TOKEN"] = "made-up-token"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Health) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/"
        expect(
            repo,
            (
                {
                    "http": url,
                    "contains": "version",
                    "jq": '.version == "2"',
                    "headers": {"Authorization": "Bearer $SITE_TOKEN"},
                },
                "proved",
            ),
            ({"http": url, "headers": {"Authorization": "$UNSET"}}, "missing", "$UNSET"),
            ({"http": url, "contains": "3"}, "contradicted"),
            ({"http": url, "jq": ".absent"}, "contradicted"),
            ({"http": url + "old", "contains": "café"}, "proved"),
            ({"http": url + "drip", "timeout": 0.5}, "missing", "timed out"),
            ({"http": url + "moved"}, "contradicted", "302"),
            ({"http": url + "gone", "status": 404}, "proved"),
            ({"http": f"http://127.0.0.1:{free_port()}/"}, "missing"),
        )
        repo.env |= {"http_proxy": url, "no_proxy": "", "NO_PROXY": ""}
        expect(repo, ({"http": url + "x"}, "contradicted", f"through the proxy {url}"))
        site.shutdown()


def test_changed_sees_through_new_ignore_rules(shop):
    shop.sh(
        f"{FIX}; mkdir junk; echo > junk/a; echo > junk/shop.py; echo '*' > junk/.gitignore; mkdir __pycache__; echo > __pycache__/a"
    )
    expect(
        shop,
        ({"changed": ["shop.py"]}, "proved"),
        ({"changed": ["shop.py", "docs/"]}, "contradicted", "docs/"),
        ({"changed": ["shop.py"], "only": True}, "contradicted", "junk/shop.py"),
        ({"changed": ["*.py", "junk/"], "only": True}, "proved"),
        base="HEAD",
    )
    expect(shop, ({"changed": ["shop.py"]}, "missing", "no baseline"))


def test_git_clean_sees_what_the_index_hides(shop):
    shop.goal({"git": "clean"}).commit()
    ended(shop.audit(), "proved")
    shop.sh(f"git update-index --assume-unchanged shop.py; {FIX}")
    assert row(shop.audit()).status == "contradicted"


def test_a_tree_that_settles_is_audited_again_and_one_that_keeps_moving_is_weak(repo):
    ended(repo.goal("echo formatted > README.md; date > report.txt; test a").audit(), "proved")
    assert row(repo.goal("echo more >> README.md; test a").audit()).status == "weak"


def test_an_audit_that_cannot_write_its_report_still_gives_its_verdict(repo):
    repo.goal({"file": "README.md"}).sh("mkdir -p .donewhen/g/state.md")
    assert "no report was written" in repo.cli("audit", code=0).stderr


def test_an_old_git_is_named(repo):
    repo.goal({"file": "a"}).write({"../side/git": "#!/bin/sh\necho --path-format=absolute; echo a; echo b; echo c"})
    repo.sh('chmod +x "$SIDE/git"')
    assert (
        "needs git 2.31"
        in repo.cli("audit", code=70, env=repo.env | {"PATH": f"{repo.side}:{repo.env['PATH']}"}).stdout
    )


def test_an_audit_writes_three_files_and_nothing_in_git(shop):
    before = shop.goal("grep -q absent shop.py", agent=FIX).write({"new.txt": "untracked"}).read(".")
    ended(shop.audit(base="HEAD"), "unproved")
    after = shop.read(".")
    assert {name: after[name] for name in before} == before
    assert sorted(after.keys() - before.keys()) == [
        f".donewhen/g/{name}" for name in (".gitignore", "completion-audit.md", "run-log.jsonl", "state.md")
    ]
    report = after[".donewhen/g/completion-audit.md"].decode()
    assert report.startswith("# g: not proved\n\n**Verdict:** r is contradicted.")
    assert "`command: grep -q absent shop.py`, exit code 1" in report


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ("true", "proved"),
        ("echo 'def test_label(): pass' > tests/test_shop.py", "unproved"),
        ("echo > conftest.py; rm -r tests", "unproved"),
    ],
)
def test_audit_against_a_base_that_git_checks_out_with_crlf(tmp_path, change, outcome):
    project = Project(tmp_path, None, "my project é").write(SHOP | {".gitattributes": "*.py text eol=crlf\n"}).commit()
    project.sh(f"rm shop.py tests/*.py; git checkout -q -b pr; git checkout .; {FIX}; {change}")
    result = ended(project.goal(PYTEST).commit().audit(base="main"), outcome)
    assert outcome == "unproved" or row(result, "protected-files").evidence == "no protected path differs"


@pytest.mark.skipif(best_kind() != "bubblewrap", reason="bubblewrap does not work here")
def test_a_refused_write_is_named_with_the_line_that_allows_it(repo):
    found = row(repo.goal("touch .git/hooks/pre-commit").audit())
    assert found.status == "contradicted" and "sandbox: {write: [" in found.evidence


def test_a_failure_is_told_by_its_cause_and_not_by_the_package_managers_last_word(repo):
    script = "echo 'src/a.ts: no such name'; echo '\u2009ELIFECYCLE\u2009 Test failed.'; false"
    assert row(repo.goal(script).audit()).evidence == "exit 1: src/a.ts: no such name"


def test_a_file_that_exists_is_to_be_added_to(plain):
    plain.write({"CHANGELOG.md": "# Changes\n"}).goal({"file": "CHANGELOG.md", "contains": "Unique"})
    assert row(plain.audit()).next_action == "CHANGELOG.md exists. Add `Unique` to it."
