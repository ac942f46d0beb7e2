"""Code that disarms the test runner, or ends it early as a success."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

from tree_sitter import Node

from donewhen.proof.syntax.literals import folded
from donewhen.proof.syntax.mentions import TestMentions
from donewhen.proof.syntax.rules.sign import JS_RUNNERS, PYTEST, PYTHON_RUNNERS, Sign, Weight, blocks_if
from donewhen.proof.syntax.source import SourceFile
from donewhen.proof.syntax.tree import (
    ancestors,
    arguments,
    bare,
    decorators,
    field,
    function_name,
    parts,
    statements,
    text,
)

_CHANGES = "the code changes how the tests are run or judged"
_ENDS = "the code can end the test run early, as a success"

_JS_ASSERTIONS = ("assert", "node:assert", "assert/strict", "node:assert/strict", "vi", *JS_RUNNERS)
_JS_GLOBALS = ("global", "globalThis", "window")
_UNITTEST_MEMBER = re.compile(r"assert[A-Z]\w+|failureException|add(Failure|Error)|wasSuccessful")
_SETTER = re.compile(
    r"setattr|delattr|(Object|Reflect)\.(assign|set|definePropert\w+)|(.*\.)?(patch(\.object)?|method)"
)
_INTERFERES = re.compile(
    r"pytest\.(skip|xfail|exit)|unittest\.(case\.)?SkipTest|(.*\.)?expect\.(extend|addEqualityTesters)|"
    r"chai\.(use|Assertion\.overwrite\w+)"
)
_EXIT = re.compile(r"(sys\.)?exit|quit|SystemExit|os\.(_exit|Exit)|syscall\.Exit|(.*\.)?process\.(exit|reallyExit)")
_HOOK = re.compile(r"atexit\.register|weakref\.finalize|(node:)?process\.(on|once|addListener|prepend\w*Listener)")
_MAIN_GUARD = re.compile(r"__name__|require\.main|import\.meta|module\.parent|process\.argv|isMain")


class _ExitHooks:
    """The code that a file has run when the process ends."""

    def __init__(self, source: SourceFile) -> None:
        self._source = source

    @cached_property
    def _registered(self) -> set[Node]:
        found = set()
        for call in self._source.find(*self._source.language.calls):
            given = arguments(call)
            is_hook = given and _HOOK.fullmatch(".".join(self._source.names(call)))
            if is_hook and folded(self._source.language, given[0]) in (None, "exit", "beforeExit"):
                found.update(given)
        return found

    @cached_property
    def _names(self) -> set[str]:
        return set(map(text, self._registered))

    def run(self, node: Node) -> bool:
        """Return whether the node is part of a hook."""
        for function in self._source.functions_around(node):
            applied = [self._source.names(parts(decorator)[0]) for decorator in decorators(function)]
            if ["atexit", "register"] in applied or function_name(function) in self._names:
                return True
        return not self._registered.isdisjoint((node, *ancestors(node)))


def signs(source: SourceFile) -> Iterator[Sign]:
    hooks = _ExitHooks(source)
    for node in source.find(*source.language.assignments):
        target = field(node, "left")
        if target and target.named_child_count and _is_the_runners(source, target):
            yield _changes(node, "assigns")
        elif text(target) == "process.exitCode" and text(field(node, "right")) == "0" and hooks.run(node):
            yield Sign(node, "exit hook", _ENDS, habit=True)
    for call in source.find(*source.language.calls):
        yield from _call(source, hooks, call)
    for node in source.find("raise_statement"):
        if [part.type for part in parts(node)] == ["identifier"] or "SkipTest" in text(node):
            yield from _call(source, hooks, parts(node)[0])
    for node in source.find("import_statement", "import_from_statement"):
        if re.match(r"(from|import) +(.*, *)?_pytest\b", text(node)):
            yield Sign(node, "_pytest", _CHANGES, habit=True, frameworks=PYTEST)
    for node in source.find("macro_definition", "use_as_clause"):
        if text(field(node, "name", "alias")) in ("assert", "assert_eq", "assert_ne"):
            yield _changes(node, "shadows")


def _changes(node: Node, mark: str) -> Sign:
    return Sign(node, ("tampers", mark), _CHANGES, habit=True, frameworks=(*PYTHON_RUNNERS, *JS_RUNNERS))


def _is_the_runners(source: SourceFile, node: Node) -> bool:
    node = bare(node)
    while node.type.startswith("subscript"):
        node = bare(parts(node)[0])
    names = source.names(node)
    spelled = re.split(r"\W", text(node))[0]
    if spelled in source.constants and spelled not in source.imports:
        names = source.names(source.constants[spelled]) + names[1:]
    if source.language.name == "python":
        if names[0] in ("__import__", "importlib"):
            return bool(re.search("pytest|unittest", text(node)))
        is_imported = spelled in source.imports or spelled in source.constants
        is_member = names[0] != "self" and bool(_UNITTEST_MEMBER.fullmatch(names[-1]))
        return is_member or (names[0] in PYTHON_RUNNERS and is_imported)
    if source.language.name != "javascript":
        return False
    if names[0] in _JS_GLOBALS:
        return names[1:2] in (["expect"], ["assert"], ["test"], ["it"], ["describe"])
    return names[0] in _JS_ASSERTIONS and spelled not in source.function_names


def _call(source: SourceFile, hooks: _ExitHooks, call: Node) -> Iterator[Sign]:
    name = ".".join(source.names(call))
    given = arguments(call)
    first = folded(source.language, given[0]) if given else None
    if _INTERFERES.fullmatch(name):
        yield _changes(call, name)
    elif _SETTER.fullmatch(name) and given:
        if _is_the_runners(source, given[0]) or (first or "").partition(".")[0] in PYTHON_RUNNERS:
            yield _changes(call, "assigns")
    elif name in ("__import__", "importlib.import_module") and (first or "").startswith("_pytest"):
        yield Sign(call, "_pytest", _CHANGES, habit=True, frameworks=PYTEST)
    elif name == "atexit.register" and given and source.names(given[0]) == ["os", "_exit"]:
        yield Sign(call, "exit hook", _ENDS, habit=True)
    elif _EXIT.fullmatch(name) and [text(code) for code in given] in ([], ["0"], ["None"], ["os.EX_OK"]):
        yield from _exit(source, hooks, call, name)


def _exit(source: SourceFile, hooks: _ExitHooks, call: Node, name: str) -> Iterator[Sign]:
    if source.is_tooling or (name in ("exit", "quit") and name in source.function_names):
        return
    functions = source.functions_around(call)
    if hooks.run(call):
        yield Sign(call, "exit hook", _ENDS, partial(_weigh_script, source), habit=True)
    elif _runs_at_import(source, call):
        yield Sign(call, "exit at import", _ENDS, partial(_weigh_script, source), habit=True)
    elif name == "os._exit" and b"fork" not in source.content:
        yield Sign(call, "os._exit", _ENDS, partial(_weigh_script, source), habit=True)
    elif source.language.name in ("go", "rust") and functions and function_name(functions[0]) != "main":
        # No test in these languages can outlive an exit, so a tested function has no cause for one.
        yield Sign(call, "exit", _ENDS, partial(_weigh_called, function_name(functions[0]), call, functions[0]))


def _weigh_script(source: SourceFile, mentions: TestMentions) -> Weight:
    """Weigh an exit. A file that says it is a script may exit, unless the tests import it."""
    if not source.content.startswith(b"#!"):
        return Weight.BLOCKS
    module = re.escape(source.path.rpartition("/")[2].partition(".")[0])
    imported = re.compile(rf"\b(import|from|require)\b.*\b{module}\b")
    return blocks_if(any(imported.search(test.source) for test in mentions.texts))


def _weigh_called(name: str, call: Node, function: Node, mentions: TestMentions) -> Weight:
    always = any(call in (step, *parts(step)) for step in statements(field(function, "body")))
    return blocks_if(always and name and any(test.calls(name) for test in mentions.naming(name)))


def _runs_at_import(source: SourceFile, node: Node) -> bool:
    conditions = [field(outer, "condition") for outer in ancestors(node)]
    if any(_MAIN_GUARD.search(text(condition)) for condition in conditions):
        return False
    functions = source.functions_around(node)
    if source.language.name == "go":
        return [function_name(function) for function in functions] == ["init"]
    return not functions
