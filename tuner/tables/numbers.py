"""Numbers as people write them: 1.234,5 and 19,26% and (1,200), among markers for what is missing."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tuner.tables.cells import Cells
from tuner.tables.schema import Mark
from tuner.tables.spellings import written_frequency

# Markers are compared in lower case. The second kind could be a category, so it counts only among numbers.
ALWAYS_MISSING = frozenset({
    "", "?", "..", "...", "…", "n/a", "n.a.", "nan", "<na>", "null", "\\n",
    "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#n/a n/a",
})  # fmt: skip
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {
    ".", ":", "-", "--", "---", "–", "—", "na", "n.a", "none", "ni", "nd", "n/d", "n.d.", "nm", "n/m", "n.m.",
    "missing", "inf", "+inf", "-inf", "infinity", "-infinity",
}  # fmt: skip

# Patterns that mean the same to Python and to Arrow.
SPACES = " \u00a0\u202f\u2009"
CURRENCY = r"(?:R|US|A|C|HK|NZ|S)?\$|[€£¥₹₫₩₽₺₦₱]|USD|EUR|GBP|JPY|CHF"
UNITS = f"%|{CURRENCY}"
EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
MARKS: tuple[Mark, Mark] = (".", ",")
WRITTEN_WITH = {
    mark: rf"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2}})*(?:[{group}][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+){EXPONENT}$"
    for mark, group in zip(MARKS, reversed(MARKS), strict=True)
}
TIDYING = (
    (rf"[{SPACES}]*(?:{UNITS})[{SPACES}]*|^'|^=\"|\"$", ""),
    (rf"([0-9])[{SPACES}'’]([0-9]{{3}})", r"\1\2"),
    (rf"([0-9])[{SPACES}'’]([0-9]{{3}})", r"\1\2"),  # again, since matches cannot overlap
    (r"^\(([0-9.,]+)\)$|^([0-9.,]+)-$|^[−–]([0-9.,])", r"-\1\2\3"),
)
_TIDYING = [(re.compile(pattern), replacement) for pattern, replacement in TIDYING]
_NUMBER = re.compile("|".join(WRITTEN_WITH.values()))


def is_number(text: str) -> bool:
    """Whether one cell is a number in either notation."""
    if _NUMBER.match(text):
        return True
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return bool(_NUMBER.match(text))


def is_among(text: pa.Array, markers: Iterable[str]) -> np.ndarray:
    return as_mask(pc.is_in(pc.utf8_lower(text), pa.array(list(markers), pa.string())))


def as_mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def looks_numeric(cells: Cells, markers: frozenset[str]) -> bool:
    """Whether numbers are half of the rows or of the distinct values, judged on a sample."""
    counts = pc.value_counts(cells.text)
    counts = counts.filter(~is_among(counts.field("values"), markers))
    sample = counts.take(np.arange(0, len(counts), len(counts) // 100 + 1))
    texts, rows = sample.field("values").to_pylist(), sample.field("counts").to_numpy()
    numeric = np.array([is_number(text) or text.rstrip("% ").lower() in markers for text in texts])
    if numeric.all():
        return True
    if all(map(written_frequency, texts)):  # years among quarters
        return False
    return numeric.mean() > 0.5 or 2 * rows[numeric].sum() >= rows.sum()


class WrittenNumbers:
    """A column's cells, read with each decimal mark in turn."""

    def __init__(self, cells: Cells, markers: frozenset[str]) -> None:
        self.stored = np.zeros(len(cells.text), dtype=bool) if cells.stored is None else cells.stored
        self.text = cells.text
        self.is_adorned = pc.any(pc.match_substring_regex(self.text, r"[^-+0-9.,eE]|-$")).as_py()
        if self.is_adorned:
            for pattern, replacement in TIDYING:
                self.text = pc.replace_substring_regex(self.text, pattern, replacement)
        self.missing = is_among(cells.text, markers) | is_among(self.text, markers)
        self.fits = {
            mark: as_mask(pc.match_substring_regex(self.text, pattern)) | self.stored
            for mark, pattern in WRITTEN_WITH.items()
        }

    @cached_property
    def proof(self) -> dict[Mark, int]:
        """For each decimal mark that some cell can only be read with, the first such cell."""
        point, comma = self.fits["."] & ~self.missing, self.fits[","] & ~self.missing
        only: dict[Mark, np.ndarray] = {".": point & ~comma, ",": comma & ~point}
        return {mark: int(cells.argmax()) for mark, cells in only.items() if cells.any()}

    def first_with(self, mark: str) -> int | None:
        found = as_mask(pc.match_substring(self.text, mark)) & ~self.stored & ~self.missing
        return int(found.argmax()) if found.any() else None

    def values(self, mark: Mark) -> np.ndarray:
        """The numbers, with NaN for every cell that is missing or does not fit `mark`."""
        plain = pc.replace_substring(self.text, "." if mark == "," else ",", "")
        plain = pc.if_else(self.stored, self.text, pc.replace_substring(plain, ",", "."))
        plain = pc.if_else(self.fits[mark] & ~self.missing, plain, "nan")
        return plain.cast(pa.float64()).to_numpy()
