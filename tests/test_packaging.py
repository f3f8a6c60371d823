"""Each way of installing, in a fresh environment outside the checkout."""

import subprocess
import sys
import tomllib
import zipfile

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.slow

TRANSCRIBE = [
    "transcribe",
    ROOT / "examples/audio/commands.flac",
    "--grammar",
    ROOT / "examples/grammars/commands.jsgf",
]


def pip(*arguments, python=sys.executable):
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "--quiet", *arguments], check=True)


def install(folder, *requirements):
    """Returns a way to run the installed `thinvoice`."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    pip("install", "--no-compile", *requirements, python=folder / "env/bin/python")
    return lambda *arguments: subprocess.run(
        [folder / "env/bin/thinvoice", *arguments], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_the_server_installs_from_git(tmp_path):
    url = ROOT.as_uri().replace("file://", "git+file://localhost")  # older pips insist on a host
    thinvoice = install(tmp_path, f"thinvoice[server] @ {url}")
    done = thinvoice(*TRANSCRIBE)
    assert done.stdout == "yes\nleft\nstop\n", done.stderr
    for command in ("serve", "train", "evaluate"):
        assert thinvoice(command, "--help").returncode == 0


def test_the_wheel_without_its_extra_is_a_client_that_says_what_to_install(tmp_path, server_address):
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    assert any(name.endswith(".safetensors") for name in zipfile.ZipFile(wheel).namelist())
    check_client(install(tmp_path, wheel), server_address)


def test_the_client_wheel_is_small_and_works_on_the_oldest_dependencies(tmp_path, server_address):
    subprocess.run([sys.executable, ROOT / "scripts/client_wheel.py", "--out", tmp_path], check=True)
    (wheel,) = tmp_path.glob("thinvoice_client-*.whl")
    assert wheel.stat().st_size < 500_000
    packages = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name}
    assert packages == {"thinvoice", "thinvoice_shared"}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest = [requirement.replace(">=", "==") for requirement in declared]
    if sys.version_info >= (3, 13):  # the oldest NumPy has no wheels there
        oldest = [requirement for requirement in oldest if requirement.startswith("protobuf")]
    check_client(install(tmp_path, wheel, *oldest), server_address)


def check_client(thinvoice, address):
    done = thinvoice(*TRANSCRIBE, "--server", address)
    assert done.stdout == "yes\nleft\nstop\n", done.stderr
    assert "transcribe" in thinvoice("--help").stdout
    for arguments in (TRANSCRIBE, ["serve"], ["train", "data", "--out", "model"]):
        done = thinvoice(*arguments)
        assert done.returncode and "thinvoice[server]" in done.stderr and "Traceback" not in done.stderr
