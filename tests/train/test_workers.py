import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.server.service.running import eventually, gone
from thinvoice_train.workers import InProcess, in_order


def test_outcomes_keep_their_order_and_do_not_pile_up():
    started = []

    def task(number):
        started.append(number)
        time.sleep(0.05 * (number == 0))
        return number, len(started)

    with ThreadPoolExecutor(4) as threads:
        outcomes = list(in_order(threads, task, range(20), ahead=3))
    assert [number for number, _ in outcomes] == list(range(20))
    assert outcomes[0][1] <= 3


def test_an_error_in_a_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_order(InProcess(), lambda number: 1 / number, [1, 0]))


@pytest.mark.slow
def test_workers_do_not_outlive_a_killed_run():
    script = """
import os, time
from thinvoice_train.workers import local_executor
with local_executor(2) as executor:
    print(executor.submit(os.getpid).result(), flush=True)
    time.sleep(60)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        worker = psutil.Process(int(run.stdout.readline()))
        run.kill()
    eventually(lambda: gone(worker))
