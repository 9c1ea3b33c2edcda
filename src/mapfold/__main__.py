"""The `mapfold` command."""

import os
import sys


def main() -> None:
    # Workers are forked, so they have this process's hash seed. It decides the order in which
    # job code walks a set, and can only be fixed before Python starts.
    if os.environ.get("PYTHONHASHSEED") != "0":
        start = "from mapfold.__main__ import main; main()"
        command = [sys.executable, "-P", "-c", start, *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONHASHSEED": "0"})
    import gc

    gc.disable()  # Until `take_over` has made it rarer.
    from mapfold.cli.main import exit_after

    exit_after(sys.argv[1:])


if __name__ == "__main__":
    main()
