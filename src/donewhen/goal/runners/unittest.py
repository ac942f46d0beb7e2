"""`python -m unittest`, and whatever else uses its text runner. A `sitecustomize` listens to its results."""

from donewhen.goal.runners.base import Runner, Tool
from donewhen.goal.runners.pytest import hook_python
from donewhen.goal.runners.report import Case


def _classname(case: Case) -> str:
    """Return the name that pytest would give, since a module's own name depends on where discovery starts."""
    module = case.file.removesuffix(".py").strip("/").replace("/", ".")
    return ".".join(filter(None, [module, case.classname]))


UNITTEST = Runner(
    "unittest",
    "python",
    Tool(programs=("unittest", "xmlrunner"), tests=("tests.py", "test.py"), modules=("unittest", "xmlrunner")),
    hook_python,
    unbuilt=r'^  File ".*/unittest/loader\.py", line \d+, in (?:loadTestsFromName|discover)$',
    classname=_classname,
)
