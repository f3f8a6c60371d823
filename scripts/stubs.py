"""Regenerate the gRPC stubs, or with --check fail if they are stale.

Stubs refuse to import under a protobuf or grpcio older than their generator, so the generator is pinned to
the oldest versions that pyproject.toml declares and lives in an environment of its own under build/.
"""

import argparse
import filecmp
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = Path("thinvoice_shared/v1")


def oldest(name: str) -> str:
    """The lower bound that the project declares for a dependency."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return dict(requirement.split(">=") for requirement in project["dependencies"])[name]


def generator() -> Path:
    """A Python that has the oldest grpcio-tools."""
    environment = ROOT / "build" / "stubs"
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pins = [f"grpcio-tools=={oldest('grpcio')}", f"protobuf=={oldest('protobuf')}"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *pins], check=True)
    return python


def generate(folder: str) -> list[Path]:
    # The stubs live outside the client package, so that the server can import them without it.
    outputs = [f"--{kind}_out={folder}" for kind in ("python", "pyi", "grpc_python")]
    arguments = [f"-I{PACKAGE}=proto/thinvoice/v1", *outputs, "proto/thinvoice/v1/recognizer.proto"]
    subprocess.run([generator(), "-m", "grpc_tools.protoc", *arguments], check=True, cwd=ROOT)
    return sorted((folder / PACKAGE).iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as folder:
        for fresh in generate(folder):
            kept = ROOT / "shared" / PACKAGE / fresh.name
            if not check:
                shutil.copyfile(fresh, kept)
            elif not (kept.exists() and filecmp.cmp(fresh, kept, shallow=False)):
                sys.exit(f"{kept} is stale: run python scripts/stubs.py")


if __name__ == "__main__":
    main()
