"""`python -m thinvoice_server.service [MODEL]`: the server that `thinvoice.LocalServer` starts.

It prints its address, or `error: ` and a message, and exits as soon as its standard input closes.
"""

import os
import sys
import threading

from thinvoice_shared.errors import ThinvoiceError


def _exit_with_stdin() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


def main() -> None:
    threading.Thread(target=_exit_with_stdin, daemon=True).start()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from thinvoice_server.service.private import serve_privately

        serve_privately(sys.argv[1:], on_ready=lambda address: print(address, flush=True))
    except ModuleNotFoundError as error:
        print(f"error: recognising here needs the module {error.name}: pip install 'thinvoice[server]'")
    except ThinvoiceError as error:
        print(f"error: {error}")
    sys.exit(1)


if __name__ == "__main__":
    main()
