"""Two network namespaces joined by a link of chosen rate, delay and loss, which counts its IP bytes.

Each namespace has a TUN device, and a thread carries packets between the two. Needs root and iproute2.
"""

import fcntl
import heapq
import itertools
import math
import os
import random
import select
import struct
import subprocess
import threading
import time

CLIENT, SERVER = "10.77.0.1", "10.77.0.2"
_TUNSETIFF, _TUN_WITHOUT_PREFIX = 0x400454CA, 0x1001
_LONGEST_QUEUE = 10.0  # seconds; a modem drops what comes beyond it
_names = (f"tv{os.getpid()}n{number}" for number in itertools.count())


class ThinLink:
    """`loss` applies to each packet in each direction, and so does `bit_rate`. While `down` is set, all is
    lost."""

    def __init__(self, bit_rate=math.inf, round_trip=0.0, loss=0.0, seed=0):
        self.down = False
        self.sent = [0, 0]
        """IP bytes up and down, lost ones included."""
        self._bit_rate, self._delay, self._loss = bit_rate, round_trip / 2, loss
        self._rng = random.Random(seed)
        self._namespaces = [next(_names), next(_names)]
        self.on_client, self.on_server = (["ip", "netns", "exec", name] for name in self._namespaces)
        self._open = True
        self._carrier = threading.Thread(target=self._carry, daemon=True)

    def __enter__(self):
        self._devices = list(map(_host, self._namespaces, (CLIENT, SERVER)))
        self._carrier.start()
        return self

    def __exit__(self, *exception):
        self._open = False
        self._carrier.join()
        for device, name in zip(self._devices, self._namespaces, strict=True):
            os.close(device)
            _ip(f"netns delete {name}")

    def _carry(self):
        travelling, free_at, order = [], [0.0, 0.0], itertools.count()
        while self._open:
            wait = min(0.2, max(0.0, travelling[0][0] - time.monotonic())) if travelling else 0.2
            readable = select.select(self._devices, [], [], wait)[0]
            now = time.monotonic()
            for device in readable:
                side, packet = self._devices.index(device), os.read(device, 65536)
                self.sent[side] += len(packet)
                if not self.down and free_at[side] - now < _LONGEST_QUEUE:
                    free_at[side] = max(free_at[side], now) + 8 * len(packet) / self._bit_rate
                    if self._rng.random() >= self._loss:
                        heapq.heappush(travelling, (free_at[side] + self._delay, next(order), side, packet))
            while travelling and travelling[0][0] <= now:
                *_, side, packet = heapq.heappop(travelling)
                os.write(self._devices[1 - side], packet)


def _ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


def _host(name, address):
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH", name.encode(), _TUN_WITHOUT_PREFIX))
    _ip(f"netns add {name}")
    _ip(f"link set {name} netns {name}")
    _ip(f"-n {name} link set {name} addrgenmode none")  # no IPv6 chatter
    _ip(f"-n {name} address add {address}/24 dev {name}")
    _ip(f"-n {name} link set {name} up")
    _ip(f"-n {name} link set lo up")
    return device
