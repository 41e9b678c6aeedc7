"""The studies and spaces that ship with the package."""

from importlib.resources import files
from pathlib import Path
from typing import Literal


def bundled(kind: Literal["experiments", "search_spaces"]) -> dict[str, Path]:
    folder = Path(str(files(f"tuner.{kind}")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"), key=lambda path: path.stem)}
