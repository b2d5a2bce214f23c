"""Suppression of the log records of a delivery, which contain URLs, tokens and replies."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

_IS_DELIVERING = ContextVar("is_delivering", default=False)
"""Apprise copies the context to its worker threads, so this also covers a worker that outlives a timeout."""
_DELIVERY_LOCK = Lock()
_THREADED_LIBRARIES = ("apprise", "slixmpp")
"""Loggers that some Apprise plugins use from threads of their own, which do not inherit the context."""


@contextmanager
def suppress_delivery_logs() -> Iterator[None]:
    """Drop the log records that this context emits. Other threads of the application continue to log."""
    with _DELIVERY_LOCK, _IS_DELIVERING.set(True):
        _install_filter()
        yield


def _install_filter() -> None:
    """Add the filter to every logger and handler. It has no effect outside a delivery, so it stays."""
    for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
        if isinstance(logger, logging.Logger):
            logger.addFilter(_is_record_allowed)
            # A logger that is created during the delivery has no filter, but propagates to these handlers.
            for handler in logger.handlers:
                handler.addFilter(_is_record_allowed)
    if logging.lastResort:
        logging.lastResort.addFilter(_is_record_allowed)


def _is_record_allowed(record: logging.LogRecord) -> bool:
    is_plugin_record = _DELIVERY_LOCK.locked() and str(record.name).partition(".")[0] in _THREADED_LIBRARIES
    return not (_IS_DELIVERING.get() or is_plugin_record)
