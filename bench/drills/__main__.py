"""Runs one fault drill in a scratch folder, prints each fault that it finds, and exits with 1 if there was any.

python bench/drills kills 200
"""

import argparse
import os
import random
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from freshdex.client import launch

DRILLS = ("kills", "disk", "soak", "api", "chunker", "limits", "saved")
PROJECT = Path(__file__).resolve().parents[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("drill", choices=DRILLS)
    parser.add_argument("size", type=int, nargs="?", help="docs/drills.md gives each drill's unit; default: in full")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sys.path[:1] = [str(PROJECT / "tests"), str(PROJECT / "bench")]
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    for name in [name for name in os.environ if name.startswith(("FRESHDEX_", "GIT_"))]:
        del os.environ[name]
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "drill", f"GIT_{role}_EMAIL": "drill@example.invalid"}
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "FRESHDEX_EMBEDDING__PROVIDER": "none"}

    drill, faults = import_module(f"drills.{args.drill}"), 0
    with tempfile.TemporaryDirectory(prefix="drill-") as name:
        folder = Path(name).resolve()
        os.environ["FRESHDEX_HOME"] = str(folder / "home")
        try:
            for fault in drill.run(folder, args.size or drill.SIZE, random.Random(args.seed)):
                print("FAULT", fault)
                faults += 1
        finally:
            launch.stop()
    print(f"{args.drill}: {faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
