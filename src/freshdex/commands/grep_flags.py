"""The flags of grep and ripgrep that have no option of their own, as the options that mean the same."""

import re
from argparse import Namespace
from typing import Any

from freshdex.core.errors import FreshdexError


def pattern_and_paths(args: Namespace, values: dict[str, Any]) -> tuple[str, list[str]]:
    """With -e, every argument is a path. Several patterns become one, which is then no longer `fixed` in `values`."""
    if not args.regexp:
        if args.argument is None:
            raise FreshdexError("bad_request", "Give a PATTERN. See `freshdex grep --help`.")
        return args.argument, args.paths

    paths = [] if args.argument is None else [args.argument, *args.paths]
    if len(args.regexp) == 1:
        return args.regexp[0], paths
    is_fixed = values.pop("fixed", False)
    patterns = [re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text) if is_fixed else text for text in args.regexp]
    return "|".join(f"(?:{pattern})" for pattern in patterns), paths


def filters(args: Namespace, values: dict[str, Any]) -> dict[str, list[str]]:
    # These are the lines of a .gitignore, which is how the globs that exclude are read. --include and --exclude are
    # about files alone, so each folder is then let in again.
    ignored = ["*", *(f"!{_anywhere(glob)}" for glob in args.include)] if args.include else []
    ignored += map(_anywhere, args.exclude)
    ignored += ["!*/"] if ignored else []
    ignored += [f"{_anywhere(glob.rstrip('/'))}/" for glob in args.exclude_dir]
    return {
        "globs": [*(f"!{line}" for line in ignored), *values.get("globs", ())],
        "languages": [*values.get("languages", ()), *args.type, *(f"!{name}" for name in args.type_not)],
    }


def _anywhere(glob: str) -> str:
    return f"**/{glob.removeprefix('./')}"
