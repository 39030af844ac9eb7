"""Logging to standard error, with none of the text that users store."""

import logging
import sys
import traceback

from reasoning_memory.settings import APP

_OURS = "reasoning_memory"


class _Discreet(logging.Formatter):
    """An exception's message, and whatever a library fills into its own, may quote a user."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name.startswith(_OURS):
            line = record.getMessage()
        else:
            line = f"{record.name} reported a problem at {record.filename}:{record.lineno}."
        if record.exc_info and record.exc_info[0]:
            frames = "".join(traceback.format_tb(record.exc_info[2]))
            line += f"\n{frames}{record.exc_info[0].__name__}"
        return f"{APP}: {record.levelname.lower()}: {line}"


def to_stderr(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Discreet())
    logging.basicConfig(handlers=[handler], level="ERROR" if level == "error" else "WARNING")
    logging.getLogger(_OURS).setLevel(level.upper())
