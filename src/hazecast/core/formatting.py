"""String formatting for errors, logs and notes."""

from collections.abc import Sequence


def format_truncated_list(items: Sequence[object], max_count: int = 5) -> str:
    """Join the first items with commas, and append the number omitted.

    Parameters
    ----------
    items : sequence
    max_count : int
        The maximum number of items to list.

    Returns
    -------
    str

    Examples
    --------
    >>> format_truncated_list("abcd", 2), format_truncated_list([7, 9], 2)
    ('a, b and 2 more', '7, 9')
    """
    text = ", ".join(map(str, items[:max_count]))
    omitted_count = len(items) - max_count
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
