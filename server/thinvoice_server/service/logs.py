"""Logs as JSON lines.

An event has a fixed name and fields that the server made itself. The text of an exception may quote a grammar
or a transcript, so only its type and its place in the code are written.
"""

import json
import logging
import traceback
from datetime import UTC, datetime

_logger = logging.getLogger("thinvoice_server")


def log(event: str, level: int = logging.INFO, fault: BaseException | None = None, **fields: object) -> None:
    _logger.log(level, event, exc_info=fault, extra={"fields": fields})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
        }
        if record.name == _logger.name:
            entry |= {"event": record.msg, **vars(record)["fields"]}
        else:  # gRPC and asyncio print the objects involved, messages included
            entry |= {
                "event": "library_message",
                "source": f"{record.name}:{record.funcName}:{record.lineno}",
            }
        if record.exc_info and (fault := record.exc_info[1]):
            frames = traceback.extract_tb(fault.__traceback__)
            entry |= {"fault": type(fault).__name__, "at": [f"{f.filename}:{f.lineno}" for f in frames]}
        return json.dumps(entry)


def write_to_stderr(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(level.upper())
