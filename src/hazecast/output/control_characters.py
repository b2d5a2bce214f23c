"""Replacement of the characters that XML and HTML forbid and that fonts cannot draw."""

import re

_FORBIDDEN_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def replace_control_characters(text: str) -> str:
    r"""Replace control characters, except tab and line ends, and lone surrogates with U+FFFD.

    Parameters
    ----------
    text : str

    Returns
    -------
    str

    Examples
    --------
    >>> replace_control_characters("North\x01Gate\n")
    'North�Gate\n'
    """
    return _FORBIDDEN_PATTERN.sub("\N{REPLACEMENT CHARACTER}", text)
