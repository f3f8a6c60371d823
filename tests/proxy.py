"""A TCP proxy on loopback that breaks its connections on purpose."""

import contextlib
import itertools
import math
import socket
import threading


class Proxy:
    """Forwards to `target`, which may be changed at any time. With none it hangs up.

    Each new connection takes the next of `budgets`, and is cut once that many bytes have crossed it, in
    either direction. While `black_hole` is set bytes vanish, and so do the ends' attempts to close.
    """

    def __init__(self, target, budgets=()):
        self.target = target
        self.black_hole = False
        self.connections = self.cuts = self.bytes_up = self.bytes_down = 0
        self._budgets = itertools.chain(budgets, itertools.repeat(math.inf))
        self._lock = threading.Lock()
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Break every open connection."""
        _shut(*list(self._sockets))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(
                    target=self._serve, args=(client, [next(self._budgets)]), daemon=True
                ).start()

    def _serve(self, client, budget):
        if self.target is None:
            client.close()
            return
        host, port = self.target.rsplit(":", 1)
        with contextlib.suppress(OSError), client, socket.create_connection((host, int(port))) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets |= {client, server}
            back = threading.Thread(target=self._copy, args=(server, client, budget, False), daemon=True)
            back.start()
            self._copy(client, server, budget, True)
            back.join()
            self._sockets -= {client, server}

    def _copy(self, source, sink, budget, up):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.black_hole:
                    continue
                with self._lock:
                    allowed = min(len(data), budget[0])
                    budget[0] -= allowed
                    self.cuts += allowed > 0 and budget[0] == 0
                    self.bytes_up += allowed * up
                    self.bytes_down += allowed * (not up)
                sink.sendall(data[:allowed])
                if allowed < len(data) or budget[0] == 0:
                    break
        if not self.black_hole:
            _shut(source, sink)


def _shut(*sockets):
    for end in sockets:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
