"""A real `thinvoice serve` for tests."""

import json
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.conftest import THINVOICE
from thinvoice_train.loadtest.target import Target


class Server:
    def __init__(self, process, log_path):
        self.process = process
        self._log_path = log_path
        announced = re.fullmatch(r"listening on (\S+)(?:, metrics on (\S+))?\n", process.stdout.readline())
        assert announced, f"the server did not start:\n{self.log_text()}"
        self.address, self.metrics_address = announced.groups()

    def workers(self):
        """The supervisor's children that hold a listening socket on the service's port."""
        port = int(self.address.rpartition(":")[2])

        def listens(child):
            try:
                return any(c.status == "LISTEN" and c.laddr.port == port for c in child.net_connections())
            except psutil.Error:
                return False

        return list(filter(listens, psutil.Process(self.process.pid).children()))

    def metrics(self):
        """Needs `--metrics 127.0.0.1:0`."""
        return Target(self.address, self.metrics_address).metrics()

    def log_text(self):
        return self._log_path.read_text()

    def logs(self):
        return [json.loads(line) for line in self.log_text().splitlines()]


@contextmanager
def serving(*flags, env=None, prefix=()):
    """On a free loopback port with no drain, unless the flags say otherwise. `prefix` wraps the command."""
    command = [
        *prefix,
        THINVOICE,
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--drain-timeout",
        "0",
        *map(str, flags),
    ]
    with (
        tempfile.NamedTemporaryFile("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=env) as process,
    ):
        try:
            yield Server(process, Path(log.name))
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def heap_bytes(process):
    """Resident memory but for mapped files, whose pages come in as a model is used."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition, within=15.0):
    """The condition's first true value."""
    deadline = time.monotonic() + within
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {within} s"
        time.sleep(0.02)
    return value
