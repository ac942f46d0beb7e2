"""Run as `sitecustomize` by every Python in the command. It acts only once pytest or unittest is imported."""

from __future__ import annotations

import importlib
import os
import sys

_ADAPTERS = {"_pytest.config": "pytest_options", "unittest": "unittest_results"}


class _Watcher:
    """An import hook that finds nothing itself, and adapts a runner once it is loaded."""

    def __init__(self) -> None:
        self._waiting = dict(_ADAPTERS)

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        adapter = self._waiting.pop(name, None)
        if adapter is None:
            return None
        from importlib.util import find_spec

        spec = find_spec(name)
        self._waiting[name] = adapter
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_adapt(module: object) -> None:
            load(module)  # type: ignore[arg-type]
            if getattr(module, "__name__", None) == name:
                importlib.import_module(f"{__package__}.{adapter}").adapt()

        spec.loader.exec_module = load_and_adapt  # type: ignore[method-assign]
        return spec


def start() -> None:
    sys.meta_path.insert(0, _Watcher())  # type: ignore[arg-type]
    sys.path[:] = [folder for folder in sys.path if not os.path.isdir(os.path.join(folder, "donewhen_hooks"))]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")  # the one that ours shadows
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
