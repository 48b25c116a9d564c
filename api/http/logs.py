"""Logs as one JSON object a line, on standard error."""

import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime

import orjson

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
        }
        if record.exc_info:
            line["exception"] = (
                self.formatException(record.exc_info).encode(errors="replace").decode()
            )
        return orjson.dumps(line, default=str).decode()


def write(logger: logging.Logger, level: int, message: str, facts: dict[str, object]) -> None:
    """The line that `logger.log` would write. That takes as long as reading an entity does."""
    if logger.isEnabledFor(level):
        line = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower()}
        with suppress(OSError):
            sys.stderr.write(orjson.dumps(line | {"message": message} | facts).decode() + "\n")


def configure(level: str) -> None:
    """Other libraries log warnings at most: httpx would log each webhook's URL."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("catagraph").setLevel(level.upper())
    logging.captureWarnings(True)
