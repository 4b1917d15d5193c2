"""The distributions in a virtual environment."""

import csv
import os
import re
from pathlib import Path

from freshdex.workspace.packages.package import Installed, Package, is_plain_path, read_text, subfolders

_FIELD = re.compile(r"(?m)^(Name|Version|Requires-Dist): *([\w.!+-]+)(.*)")


def installed(folder: Path, found: Installed) -> None:
    for environment in (child for child in subfolders(folder) if os.path.isfile(child / "pyvenv.cfg")):
        for site in (*environment.glob("lib*/python*/site-packages"), environment / "Lib/site-packages"):
            if found.is_new(str(real := site.resolve())):
                distributions = (info for info in subfolders(real) if info.suffix == ".dist-info")
                for package in filter(None, map(_distribution, distributions)):
                    found.add(package)


def _distribution(info: Path) -> Package | None:
    fields = _FIELD.findall(read_text(info / "METADATA").partition("\n\n")[0])
    values = {name: value for name, value, _ in fields}
    if not {"Name", "Version"} <= values.keys():
        return None

    rows = csv.reader(line for line in read_text(info / "RECORD").splitlines() if ".pyc," not in line)
    files = tuple(row[0] for row in rows if row and is_plain_path(row[0]) and not row[0].startswith(info.name))
    modules = {path.partition("/")[0].partition(".")[0].removesuffix("-stubs") for path in files}
    requires = (_normalised(value) for name, value, rest in fields if name == "Requires-Dist" and "extra" not in rest)
    name, version = _normalised(values["Name"]), values["Version"]
    return Package("python", name, version, info.parent, tuple(sorted(modules)), tuple(requires), listed=files)


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
