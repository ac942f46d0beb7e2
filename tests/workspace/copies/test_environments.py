"""Copies of projects with real environments. Each test also holds that nothing outside the copy changed."""

import json
import sys

import pytest

from donewhen.workspace.copies.copy import CopyError, copy_of
from support import unconfined
from workspaces import needs, output, run

pytestmark = pytest.mark.slow

SOURCE, TEST = "src/calc/__init__.py", "-c 'import calc; assert calc.add(2, 3) == 5'"
BASE_PYTHON = f"{sys.base_prefix}/bin/python3"
BACKENDS = {
    "pth": '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n',
    "finder": '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n[tool.setuptools]\npackages = ["calc", "other"]\npackage-dir = {calc = "src/calc", other = "lib/more"}\n',
}


def python_project(project, backend="pth"):
    about = (
        '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n[project.scripts]\ncalc = "calc:main"\n'
    )
    code = "def add(a, b):\n    return a + b\ndef main():\n    assert add(2, 3) == 5\n"
    files = {"pyproject.toml": about + BACKENDS[backend], SOURCE: code, "lib/more/__init__.py": ""}
    project.env["UV_PYTHON"] = BASE_PYTHON
    return project.write(files | {".gitignore": ".venv\n*.egg-info\nbuild\n*_local.py\n"}).commit()


def install(project, folder, flags="-e"):
    project.sh(f"uv venv -q --no-project '{folder}'; uv pip install -q -p '{folder}' {flags} .")


def system_python(project):
    """A Python of the test's own stands for the system's."""
    lib = f"lib/python{sys.version_info.major}.{sys.version_info.minor}"
    project.sh(f"""cd "$SIDE"; mkdir -p bin {lib}/site-packages; cp {BASE_PYTHON} bin/python3
        for part in {sys.base_prefix}/{lib}/*; do case $part in */site-packages | */EXTERNALLY-MANAGED) ;; *) ln -s $part {lib}/;; esac; done""")
    project.env |= {"PATH": f"{project.side}/bin:{project.env['PATH']}", "PYTHONUSERBASE": str(project.side / "user")}
    if project.sh("python3 -c 'import sys; print(sys.prefix)' || true").strip() != str(project.side):
        pytest.skip("this Python cannot be moved")


def activate(project, folder):
    project.env |= {"VIRTUAL_ENV": str(folder), "PATH": f"{folder}/bin:{project.env['PATH']}"}


@needs("uv")
@pytest.mark.parametrize("backend", BACKENDS)
def test_editable_install_in_the_project(project, backend):
    install(python_project(project, backend), ".venv")
    project.runs_its_own_code(".venv/bin/calc", SOURCE)


def test_pip_and_an_egg_link(project):
    python_project(project).sh("rm pyproject.toml; python -m venv .venv; .venv/bin/pip install -q 'setuptools<70'")
    project.write({"setup.py": "import setuptools\nsetuptools.setup(name='calc', package_dir={'': 'src'})"})
    project.sh(".venv/bin/python setup.py -q develop; ls .venv/lib/*/site-packages/calc.egg-link")
    project.runs_its_own_code(f". .venv/bin/activate; python {TEST}", SOURCE)
    with project.copy() as copy:
        output(copy, ".venv/bin/pip uninstall -y calc setuptools")


@needs("uv")
@pytest.mark.parametrize("where", ["inside", "variable", "link"])
def test_uv_run(project, where):
    python_project(project)
    if where == "variable":
        project.env["UV_PROJECT_ENVIRONMENT"] = str(project.side / "env")
    if where == "link":
        project.sh('uv venv -q "$SIDE/env"; ln -s "$SIDE/env" .venv')
    project.sh("uv add -q iniconfig")
    project.runs_its_own_code("uv run calc", SOURCE)
    with project.copy("uv run calc") as copy:  # uv would link these files to its cache, as it did the workspace's
        output(
            copy, "uv sync -q --reinstall; echo '#' >> $(uv run python -c 'import iniconfig as i; print(i.__file__)')"
        )


@needs("uv")
@pytest.mark.parametrize("command", ["calc", "{side}/env/bin/calc", '"$SIDE/env/bin/calc"', "../side/env/bin/calc", ". ../side/env/bin/activate; calc"])  # fmt: skip
def test_environment_outside_the_workspace(project, command):
    install(python_project(project), project.side / "env")
    if command == "calc":
        activate(project, project.side / "env")
    project.runs_its_own_code(command.format(side=project.side), SOURCE)


@needs("uv")
def test_install_in_a_copy_spares_the_active_environment(project):
    python_project(project).sh('uv venv -q "$SIDE/env"')
    activate(project, project.side / "env")
    del project.env["UV_PYTHON"]
    with project.copy("uv pip install -e .", ignored=False) as copy:
        output(copy, "uv pip install -e .; calc")


@needs("uv")
@pytest.mark.parametrize("folder", [".venv", "../side/env"])
def test_clean_copy_keeps_the_active_environment_and_imports_nothing_ignored(project, folder):
    install(python_project(project), folder)
    activate(project, (project.root / folder).resolve())
    project.write({"src/calc/x_local.py": ""}).sh("python -c 'import calc.x_local'")
    with project.copy("calc", ignored=False) as copy:
        output(copy, "calc; test ! -e .venv")
        assert "No module named 'calc.x_local'" in run(copy, "python -c 'import calc.x_local'").stderr


@needs("uv")
@pytest.mark.parametrize("folder", [".venv", "../side/env"])
def test_plain_install_follows_the_copys_source(project, folder):
    install(python_project(project), folder, flags="")
    project.runs_its_own_code(f"{folder}/bin/calc", SOURCE)


@needs("uv")
def test_environment_made_through_a_link_to_the_workspace(project):
    python_project(project).sh('ln -s "$PWD" "$SIDE/link"; python -m venv --without-pip "$SIDE/link/.venv"')
    project.sh('uv pip install -q -p "$SIDE/link/.venv/bin/python" -e "$SIDE/link"')
    project.runs_its_own_code(".venv/bin/calc", SOURCE)


@needs("uv")
@pytest.mark.parametrize("backend", BACKENDS)
def test_editable_install_in_the_users_site(project, backend):
    python_project(project, backend).env["PYTHONUSERBASE"] = str(project.side / "user")
    project.sh(f'uv pip install -q -p {BASE_PYTHON} --prefix "$PYTHONUSERBASE" -e .')
    project.runs_its_own_code(f"{BASE_PYTHON} {TEST}", SOURCE)


@needs("uv")
@pytest.mark.parametrize(("backend", "flags"), [("pth", "-e"), ("finder", "-e"), ("pth", "")])
def test_install_in_the_systems_site(project, backend, flags):
    system_python(python_project(project, backend))
    project.sh(f'uv pip install -q -p "$SIDE/bin/python3" {flags} .')
    project.runs_its_own_code(f"python3 {TEST}", SOURCE)
    project.env["PYTHONNOUSERSITE"] = "1"
    with (
        pytest.raises(CopyError, match="virtual environment"),
        copy_of(project.workspace, project.workspace.survey(), unconfined(project.root, project.env)),
    ):
        pass


@needs("uv")
@pytest.mark.long
def test_poetry_finds_its_environment_in_a_copy(project):
    python_project(project).sh(
        'uv venv -q "$SIDE/tool"; uv pip install -q -p "$SIDE/tool" poetry; mkdir "$SIDE/bin"; ln -s ../tool/bin/poetry "$SIDE/bin"'
    )
    project.env |= {
        "PATH": f"{project.side}/bin:{project.env['PATH']}",
        "POETRY_CACHE_DIR": str(project.side / "cache"),
    }
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    project.sh("poetry install -q")
    project.runs_its_own_code(f"poetry run python {TEST}", SOURCE)


@needs("npm")
@pytest.mark.parametrize("installer", ["npm install --offline", "npx --yes pnpm@9 install"])
def test_node_workspaces(project, installer):
    project.write({
        "package.json": json.dumps({"workspaces": ["packages/*"], "dependencies": {"lib": "workspace:*" if "pnpm" in installer else "*"}, "scripts": {"test": "five"}}),
        "pnpm-workspace.yaml": "packages: [packages/*]\n",
        "packages/lib/package.json": json.dumps({"name": "lib", "version": "1.0.0", "main": "sum.js", "bin": {"five": "five.js"}}),
        "packages/lib/sum.js": "exports.add = (a, b) => a + b;\n",
        "packages/lib/five.js": "#!/usr/bin/env node\nrequire('assert').equal(require('lib').add(2, 3), 5);\n",
        ".gitignore": "node_modules\n",
    }).commit().sh(installer)  # fmt: skip
    project.runs_its_own_code("npm test", "packages/lib/sum.js")


def crate(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


@needs("cargo")
@pytest.mark.parametrize("target", ["inside", "variable", "setting", "alias"])
def test_cargo_builds_the_copys_sources_in_the_copys_folder(project, target):
    project.write({
        "Cargo.toml": crate("calc", '[dependencies]\ntwo = { path = "../two" }\n'),
        "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
        "tests/sum.rs": "#[test] fn adds() { assert_eq!(calc::add(two::TWO, 3), 5); }\n",
        "../two/Cargo.toml": crate("two"),
        "../two/src/lib.rs": "pub const TWO: i32 = 2;\n",
        ".gitignore": "target\n",
    })  # fmt: skip
    if target == "variable":
        project.env["CARGO_TARGET_DIR"] = str(project.side / "built")
    if target == "setting":
        project.write({"../.cargo/config.toml": '[build]\ntarget-dir = "side/built"\n'})
    if target == "alias":
        project.write({".cargo/config.toml": f'[alias]\nt = "test --target-dir {project.side}/built"\n'})
    broken, command = project.commit().sh("git rev-parse HEAD").strip(), "cargo t -q --test sum"
    project.write({"src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a + b }\n"}).runs_its_own_code(
        command, "src/lib.rs"
    )
    with project.copy(command, commit=broken) as copy:
        assert "left: -1" in run(copy, command).stdout
        copy.put(["src/lib.rs"], project.workspace.survey().whole)
        output(copy, command)


@needs("cargo")
def test_a_crate_in_a_subfolder_does_not_build_in_the_folder_that_its_settings_name(project):
    project.write({
        "rust/Cargo.toml": crate("calc"),
        "rust/src/main.rs": "fn main() { let (a, b) = (2, 3); assert_eq!(a + b, 5); }\n",
        "rust/.cargo/config.toml": f'[build]\ntarget-dir = "{project.side}/built"\n',
    }).commit().runs_its_own_code("cd rust; cargo run -q", "rust/src/main.rs")  # fmt: skip


@needs("npm")
@pytest.mark.parametrize("packages", ["pnpm@10", "pnpm@11 node@24"])
def test_an_install_in_a_copy_makes_no_hard_link_to_pnpms_store(project, packages):
    project.sh(f'npm install --silent --prefix "$SIDE" {packages}')
    project.env |= {"PATH": f"{project.side}/node_modules/.bin:{project.env['PATH']}"}
    project.env |= {f"XDG_{kind}_HOME": str(project.folder / "scratch-pnpm") for kind in ("DATA", "CACHE", "STATE")}
    project.write({"package.json": '{"dependencies": {"ms": "2.1.3"}}', ".gitignore": "node_modules\n"})
    project.sh("pnpm install --silent")
    with project.commit().copy("pnpm install", ignored=False) as copy:
        output(copy, "CI=1 pnpm install; echo 'throw 1' >> node_modules/ms/index.js")


@needs("go")
def test_go_module_with_a_replaced_neighbour(project):
    project.write({
        "go.mod": "module calc\n\ngo 1.20\n\nrequire two v0.0.0\n\nreplace two => ../two\n",
        "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
        "calc_test.go": 'package calc\n\nimport ("testing"; "two")\n\nfunc TestAdd(t *testing.T) { if Add(two.Two, 3) != 5 { t.Fail() } }\n',
        "../two/go.mod": "module two\n\ngo 1.20\n",
        "../two/two.go": "package two\n\nconst Two = 2\n",
    }).commit().runs_its_own_code("go test ./...", "calc.go")  # fmt: skip


def test_pip_install_in_a_copy_spares_the_systems_python(project):
    system_python(python_project(project))
    project.sh("python3 -m ensurepip --default-pip")
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    with project.copy("pip install -e .", ignored=False) as copy:
        output(copy, f"pip install -e .; calc; python3 {TEST}")
