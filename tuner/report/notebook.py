"""A table with the sentences under it, as Python's prompt and a notebook show a result."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from tuner.report.tables import TextTable


def as_text(table: TextTable, sentences: Sequence[str]) -> str:
    return "\n".join([table.title, _frame(table).to_string(index=False), *sentences])


def as_html(table: TextTable, sentences: Sequence[str]) -> str:
    paragraphs = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
    return f"<div><h4>{escape(table.title)}</h4>{_frame(table).to_html(index=False)}{paragraphs}</div>"


def _frame(table: TextTable) -> pd.DataFrame:
    return pd.DataFrame(table.rows, columns=table.columns)
