from donewhen.workspace.copies.mentions import Mentions


def test_a_word_that_chooses_tests_names_nothing(tmp_path):
    (tmp_path / "justfile").write_text("test:\n  pip install .\n  pytest -k install\n")
    for command, installs in (("pytest -k install", False), ("just test", True)):
        named = Mentions(str(tmp_path), {})
        named.follow_commands([command])
        assert ("install" in named.words) == installs


def test_yarns_cache_is_a_neighbour(tmp_path):
    (tmp_path / ".pnp.cjs").write_text('"packageLocation": "../.yarn/cache/ms-npm-2.zip/node_modules/ms/",')
    named = Mentions(str(tmp_path), {})
    named.follow_manifest(f"{tmp_path}/package.json")
    assert named.relative == {f"{tmp_path.parent}/.yarn/cache"}
