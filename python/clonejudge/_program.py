"""Finds the clonejudge program that was installed with this package."""

import os
from importlib import metadata
from pathlib import Path

from ._errors import InfrastructureError


def find_program() -> str:
    if chosen := os.environ.get("CLONEJUDGE_PROGRAM"):
        return chosen
    site = Path(__file__).parent.parent
    for distribution in metadata.distributions(name="clonejudge", path=[str(site)]):
        for file in distribution.files or []:
            path = Path(file.locate())
            if path.parts[-2:] == ("bin", "clonejudge") and path.exists():
                return str(path)
    # `pip install --target` records a path that it then moves the program away from.
    if (site / "bin/clonejudge").exists():
        return str(site / "bin/clonejudge")
    raise InfrastructureError(
        "the clonejudge program was not installed with this package",
        remedy="install the wheel again, or set CLONEJUDGE_PROGRAM to the program's path",
    )
