"""Errors that reach the user as one message, without a traceback, and the phrases that messages share."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_NAMES_LISTED = 12


class TunerError(Exception):
    """A failure whose message says all the user needs. The command exits with 1."""


class InputError(TunerError, ValueError):
    """A mistake in a study, table or argument. The command exits with 2."""


class Halted(TunerError):
    """Stops a study, as a full disk does, where other errors would be recorded as one search's failure."""


def suggest(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the valid name nearest to `name`, or else lists the valid ones."""
    by_folded = {str(option).casefold(): str(option) for option in valid}
    wanted = str(name).casefold()
    longer = [option for option in by_folded if len(wanted) > 2 and wanted in option]
    if nearest := get_close_matches(wanted, by_folded, n=1) or longer:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {listing(by_folded.values())}." if by_folded else ""


def listing(names: Iterable[object], most: int = MOST_NAMES_LISTED) -> str:
    """Names joined by commas, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
