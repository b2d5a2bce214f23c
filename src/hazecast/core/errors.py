"""Exceptions for invalid input, and helpers that build their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """An input file, setting or argument is invalid.

    The message names the file, line or key, and what was expected. The command line prints it without a
    traceback and exits with status 2.
    """


class InsufficientDataError(InputError):
    """The input is valid, but has too few stations or days for the requested operation."""


def build_unknown_name_error(
    kind: str, name: str, choices: Iterable[str], example: str | None = None
) -> InputError:
    """Build the error for a name that is not in `choices`, suggesting the closest match.

    Parameters
    ----------
    kind : str
        What the name denotes, such as "method".
    name : str
        The invalid name.
    choices : iterable of str
        The valid names. They are listed if none is a close match.
    example : str, optional
        A valid name to show instead of a long list of choices.

    Returns
    -------
    InputError

    Examples
    --------
    >>> print(build_unknown_name_error("method", "kriggin", ["idw", "kriging"]))
    unknown method 'kriggin'; did you mean 'kriging'?
    """
    choices = list(choices)
    if matches := get_close_matches(name.lower(), choices, n=1):
        hint = f"did you mean {matches[0]!r}?"
    elif example:
        hint = f"expected a name such as {example!r}"
    else:
        hint = f"choose from {', '.join(choices)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


@contextmanager
def add_error_context(context: object) -> Iterator[None]:
    """Prefix the message of any `InputError` raised in the block, preserving its type.

    Parameters
    ----------
    context : object
        The prefix, such as a path or a column name.
    """
    try:
        yield
    except InputError as error:
        raise type(error)(f"{context}: {error}") from None
