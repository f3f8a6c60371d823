"""Cut the link at random bytes and kill workers, and compare the finals with an unbroken run's.

python -m tests.bench.cuts [--cuts 200] [--kills 20] [--cancels 10000]
"""

import argparse
import contextlib
import gc
import logging
import random
import sys
import threading
import time

import numpy as np
import psutil

from tests.conftest import ROOT
from tests.proxy import Proxy
from tests.server.service.running import eventually, serving
from thinvoice import Client, Encoder, Grammar, LinkPolicy, Request, audio

EXAMPLES = ROOT / "examples"
WORDS = "yes no up down left right stop go zero one two three four five six seven eight nine".split()  # noqa: SIM905
REQUEST = Request(grammar=Grammar(f"#JSGF V1.0; grammar any; public <words> = ({' | '.join(WORDS)})+;"))
POLICY = LinkPolicy(first_contact=30.0, give_up=60.0, longest_pause=0.02)


def talk(recordings, seed=0):
    """Packets of so many examples, at random levels and with random pauses, so that no two finals are
    alike."""
    rng = np.random.default_rng(seed)
    takes = [audio.read(EXAMPLES / "audio" / f"{name}.flac")[0] for name in ("commands", "digits", "rover")]
    encoder, packets = Encoder(16000), []
    for index in range(recordings):
        samples = np.pad(takes[index % 3] * rng.uniform(0.3, 1.5), (0, rng.integers(48000)))
        packets += encoder.feed(samples + rng.normal(0, 4e-4, len(samples)))
    return packets + encoder.finish()


def finals(address, packets, request=REQUEST, policy=POLICY):
    with Client(address, policy=policy) as client, client.stream(request) as stream:
        stream.feed_in_background(packets, wait=True)
        return [result for result in stream if result.is_final]


def through_cuts(address, packets, cuts, request=REQUEST):
    """The finals of each of as many runs as it takes to suffer so many cuts."""
    rng = random.Random(0)
    # Up to twice a replay window, so that cuts fall among the answers as often as among the packets.
    with Proxy(address, iter(lambda: rng.randint(1, 8000), None)) as proxy:
        while proxy.cuts < cuts:
            yield finals(proxy.address, packets, request)


def through_kills(server, packets, kills, request=REQUEST):
    """The finals of one run, whose worker is killed at so many random packets."""
    rng = random.Random(0)
    fatal = set(rng.sample(range(len(packets)), kills))

    def feed():
        for index, packet in enumerate(packets):
            yield packet
            if index in fatal:
                worker = eventually(lambda: next(filter(_connected, server.workers()), None), within=60)
                time.sleep(rng.uniform(0, 0.02))
                worker.kill()
                while _connected(worker):
                    time.sleep(0.005)

    return finals(server.address, feed(), request)


def _connected(worker):
    with contextlib.suppress(psutil.Error):
        return any(link.status == psutil.CONN_ESTABLISHED for link in worker.net_connections())


def connect_and_cancel(address, packets, cycles):
    """This process's resident bytes, open files and threads after so many abandoned streams."""
    for cycle in range(cycles):
        with Client(address) as client:
            stream = client.stream(REQUEST)
            stream.feed_packets(packets[:3])
            while cycle % 2 and not (stream.accepted or stream.ready):
                time.sleep(0.0002)
    gc.collect()
    time.sleep(0.5)
    return psutil.Process().memory_info().rss, psutil.Process().num_fds(), threading.active_count()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--cancels", type=int, default=10_000)
    options = parser.parse_args()
    logging.getLogger("thinvoice").setLevel(logging.ERROR)
    packets = talk(60)
    with serving("--workers", "2") as server:
        expected = finals(server.address, packets)
        print(f"unbroken: {len(expected)} finals in {packets[-1].end / 100:.0f} s of audio")
        runs = list(through_cuts(server.address, packets, options.cuts))
        print(f"{options.cuts} cuts or more: {runs.count(expected)} of {len(runs)} runs identical")
        runs.append(through_kills(server, packets, options.kills))
        print(f"{options.kills} killed workers: {'identical' if runs[-1] == expected else 'DIFFERENT'}")
        for cycles in (options.cancels // 10, options.cancels):
            memory, files, threads = connect_and_cancel(server.address, packets, cycles)
            print(
                f"after {cycles} cancelled streams: {memory / 1e6:.1f} MB, {files} files, {threads} threads"
            )
    sys.exit(any(run != expected for run in runs))


if __name__ == "__main__":
    main()
