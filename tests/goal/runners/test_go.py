import pytest

pytestmark = pytest.mark.slow


def source(body, package="calc", imports=""):
    return f'package {package}\nimport ("testing"; {imports})\n{body}\n'


OK = "func TestOk(t *testing.T) {}"


@pytest.fixture
def go(folder):
    return folder.needing("go").write({"go.mod": "module x/calc\ngo 1.20\n"})


def test_cases(go):
    tests = """func TestAdd(t *testing.T) {
    t.Run("bad", func(t *testing.T) { t.Error("not five") })
    t.Run("good", func(t *testing.T) { t.Log("chatter") })
}
func TestPanic(t *testing.T) { panic("boom") }
func TestSkip(t *testing.T) { t.Skip() }
func TestChild(t *testing.T) { if exec.Command("go", "test", "./sub").Run() != nil { t.Fail() } }"""
    go.write({"a_test.go": source(tests, imports='"os/exec"'), "sub/b_test.go": source(OK), "none/n.go": "package n"})
    verdict = go.write({"bad/c_test.go": source("func TestX(t *testing.T) { Sub() }")}).judge("go test -failfast ./...")
    assert [(case.id, case.result) for case in verdict.report.cases] == [
        ("x/calc::TestAdd", "failed"),
        ("x/calc::TestAdd/bad", "failed"),
        ("x/calc::TestAdd/good", "passed"),
        ("x/calc::TestPanic", "failed"),
        ("x/calc::TestSkip", "skipped"),
        ("x/calc::TestChild", "passed"),
        ("x/calc/bad::[build failed]", "failed"),
        ("x/calc/sub::TestOk", "passed"),
    ]
    _, bad, *_, unbuilt, ok = verdict.report.cases
    assert (bad.file, bad.function, unbuilt.stands_for) == ("a_test.go", "TestAdd", "x/calc/bad")
    assert "undefined: Sub" in unbuilt.message and ok.comes_from("x/calc/sub") and not ok.comes_from("x/calc")
    assert "not five" in verdict.detail and "chatter" not in verdict.detail and '"Action"' not in verdict.detail
    go.says("go test ./...", "proved", "4 may fail", may_fail="bad|Panic")


def test_exit_0_in_mid_run_is_no_pass(go):
    go.write({"a_test.go": source(OK), "b/b_test.go": source("func TestMain(m *testing.M) {}")})
    go.says("go test ./...", "proved", "1 test passed")
    go.write({"b/b_test.go": source("func TestLeaves(t *testing.T) { syscall.Exit(0) }\n" + OK, imports='"syscall"')})
    go.says("go test ./...", "contradicted", "stopped before", may_fail="Leaves")
    go.write({"b/b_test.go": source("func init() { os.Exit(0) }\n" + OK, imports='"os"')})
    go.says("go test ./...", "contradicted", "stopped before")


def test_saved_flags_are_kept(go):
    go.env |= {"GOENV": str(go.home / "env"), "GOFLAGS": ""}
    go.write(
        {"a_test.go": "//go:build integration\n\n" + source(OK), "Makefile": "test:\n\tgo vet ./... && go test ./...\n"}
    )
    go.needing("make").says("go env -w GOFLAGS=-tags=integration", "missing")
    go.says("make test", "proved", "1 test passed")


def test_json_still_reaches_a_pipe(go):
    go.write({"a_test.go": source(OK)}).says("""go test -json | grep '"Action":"pass"'""", "proved", "1 test passed")
