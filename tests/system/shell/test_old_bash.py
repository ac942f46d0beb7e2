"""These run under the first bash on PATH, which on a Mac is 3.2. Under a later one, the added words must be harmless."""

import subprocess

import pytest

from donewhen.system import process
from donewhen.system.shell import old_bash


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("[[ a = b ]]", 1),
        ("(( 1 > 2 ))", 1),
        ("echo é; [[ -e tool && é = b ]] # a comment", 1),
        ("true && [[ a = b ]]", 1),
        ("f() { [[ a = b ]]; true; }; f", 1),
        ("for x in a b; do [[ $x = b ]]; done", 1),
        ("( [[ a = b ]]; true )", 1),
        ("while read x; do true; done < absent", 1),
        ('f=absent; true && { true; } > out < "$f"', 1),
        ("./absent", 127),
        ('d=.; A=1 "$d/absent" a | cat', 127),
        ("./data", 126),
        ("[[ a = b ]] && false; [[ a = b ]] || true; ! [[ a = b ]]", 0),
        ("if [[ a = b ]]; then false; elif ((0)); then false; fi", 0),
        ("i=0; while (( i < 3 )); do i=$((i + 1)); done; for ((j = 0; j < 2; j++)); do true; done; ((i == 3))", 0),
        ("[[ ab =~ ^(a)b$ ]]; [[ ${BASH_REMATCH[1]} = a ]]", 0),
        ("while read x; do [[ $x = b ]] && false; done < data", 0),
        ("while read x; do true; done < <(echo a); while read x; do true; done <<< a", 0),
        ("cat > out <<END\n[[ a ]]\nEND\ntest \"$(cat out)\" = '[[ a ]]'", 0),
        ('A=1 ./tool a; test "$(./tool a)" = a; false || ./tool $? | grep 1', 0),
    ],
)
def test_a_first_line_ends_the_script_as_it_does_in_a_later_bash(tmp_path, script, code):
    (tmp_path / "data").write_text("a\n")
    (tmp_path / "tool").write_text('#!/bin/sh\necho "$1"\n')
    (tmp_path / "tool").chmod(0o755)
    script += "\ntrue"
    for argv in (process.bash(script), ["bash", "-e", "-o", "pipefail", "-c", old_bash.adapted(script)]):
        assert subprocess.run(argv, cwd=tmp_path).returncode == code
