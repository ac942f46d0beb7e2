"""Starts the `donewhen` command."""

import gc
import sys

if sys.platform == "win32":
    sys.exit("donewhen runs on Linux and macOS. On Windows, use WSL.")

from donewhen.system import cancel


def main() -> int:
    gc.set_threshold(300_000)  # importing makes many objects and no garbage
    try:
        return cancel.run_until_signalled(_run_command)
    except cancel.Interrupted as interrupt:
        return interrupt.code
    finally:
        gc.freeze()  # a last collection is not worth waiting for


def _run_command() -> int:
    from donewhen import cli  # only now, so that Ctrl-C during the import is heard

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
