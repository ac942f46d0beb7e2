"""Starts the `donewhen` command."""

import gc
import sys

if sys.platform == "win32":
    sys.exit("donewhen runs on Linux and macOS. On Windows, use WSL.")

from donewhen.interrupt import Interrupted, catch_signals, ignore_signals


def main() -> int:
    catch_signals()
    gc.set_threshold(300_000)  # importing makes many objects and no garbage
    try:
        from donewhen import cli

        return cli.main()
    except Interrupted as interrupt:
        return interrupt.code
    finally:
        ignore_signals()  # all that is left is to wait for the embedded server to end
        gc.freeze()  # a last collection is not worth waiting for


if __name__ == "__main__":
    sys.exit(main())
