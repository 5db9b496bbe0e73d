"""Prints each dependency, pinned to its lower bound."""

import tomllib
from pathlib import Path

for dependency in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    print(dependency.replace(">=", "=="))
