"""Sets up the controller's log, for people or for a collector."""

import json
import logging
from datetime import UTC, datetime
from enum import StrEnum

from crds.parsing.text import printable


class LogFormat(StrEnum):
    text = "text"
    json = "json"


class LogLevel(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class _Json(logging.Formatter):
    """Writes one object to a line. A record's `fields` say what it is about."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        trace = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(line | getattr(record, "fields", {}) | trace)


def start_logging(log_format: LogFormat, level: LogLevel = LogLevel.info) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if log_format is LogFormat.json else _Text("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.ERROR if level is LogLevel.error else logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("autoscaler").setLevel(level.upper())
