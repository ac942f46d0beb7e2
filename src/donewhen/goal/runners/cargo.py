"""`cargo test`. A shim on PATH hands it to hooks/cargo.py."""

from donewhen.goal.runners.base import Runner, Tool

CARGO = Runner(
    "cargo",
    "rust",
    Tool(
        programs=("cargo test", "cargo nextest"),
        tests=("tests/*.rs", "tests.rs"),
        settings=(".config/nextest.toml", ".cargo/config.toml", ".cargo/config"),
        sections={"Cargo.toml": ("test", "lib.test", "lib.harness", "package.autotests")},
    ),
    lambda launch: launch.stand_in("cargo", "*"),  # any word may be an alias of `test`
    unbuilt=r"^error: could not compile `.* due to |^error: no test target named ",
)
