"""Build thinvoice-client, the wheel for devices: the same client without server code or models.

Extras cannot leave files out, so it is a second distribution, whose metadata is derived here from
pyproject.toml.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ["shared/thinvoice_shared", "client/thinvoice"]


def client_pyproject() -> str:
    whole = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = whole["project"]
    tables = {
        "build-system": whole["build-system"],
        "project": {
            "name": "thinvoice-client",
            **{key: project[key] for key in ("version", "description", "requires-python", "dependencies")},
        },
        "project.optional-dependencies": {
            name: project["optional-dependencies"][name] for name in ("mic", "wyoming")
        },
        "project.scripts": project["scripts"],
        "tool.hatch.build.targets.wheel": {"packages": PACKAGES},
    }
    lines = []
    for name, table in tables.items():  # strings and lists of them are written alike in JSON and TOML
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder:
        for package in PACKAGES:
            shutil.copytree(
                ROOT / package, Path(folder, package), ignore=shutil.ignore_patterns("__pycache__")
            )
        Path(folder, "pyproject.toml").write_text(client_pyproject())
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", out, folder], check=True
        )


if __name__ == "__main__":
    main()
