"""What the benchmarks share."""

from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"


def print_table(columns, rows):
    """As Markdown, ready for the docs."""
    for cells in (columns, ["---"] * len(columns)):
        print_row(cells)
    for row in rows:
        print_row(row)
    print()


def print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
