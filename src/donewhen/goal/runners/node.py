"""`node --test`, and the preload by which the other JavaScript runners are reached too."""

import json
import shlex

from donewhen.goal.runners.base import Launch, Runner, Tool

EXTENSIONS = ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts")


def hook_node(launch: Launch) -> None:
    hooks = launch.folder / "donewhen_hooks"
    preload = "--require " + json.dumps(str(hooks / "preload.cjs"), ensure_ascii=False)
    launch.append("NODE_OPTIONS", preload)
    # A script that sets NODE_OPTIONS itself would drop the preload.
    quoted = shlex.quote(preload)
    launcher = shlex.quote(str(hooks / "node-launcher.cjs"))
    launch.shim(
        "node",
        f'case $NODE_OPTIONS in *{quoted}*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS "{quoted};; esac\n'
        f'case $1 in -*) for word; do [ "$word" != --test ] || exec "$real" {launcher} "$@"; done;; esac',
    )


NODE = Runner(
    "node",
    "javascript",
    Tool(
        programs=("node --test", "tsx --test"),
        tests=(
            *(f"{stem}.{ext}" for stem in ("*.test", "*.spec", "*_test", "*-test", "test") for ext in EXTENSIONS),
            *(f"{folder}/*.{ext}" for folder in ("test", "__tests__") for ext in EXTENSIONS),
        ),
        settings=(".npmrc", "node.config.json"),
        sections={"package.json": ("scripts.test", "scripts.pretest", "scripts.posttest")},
    ),
    hook_node,
    unbuilt=r"^Could not find '|\berror TS\d+: ",
)
