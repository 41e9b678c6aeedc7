"""An export's study.toml: the study of just the configs that were exported."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from tuner.results import Entry, Header, Member, Result
from tuner.space import as_fixed
from tuner.store.layout import name_from


def fixed_study(header: Header, result: Result, entry: Entry, out: Path) -> str:
    assert entry.recipe is not None
    members, data = entry.recipe.members, _with_relative_paths(result.origin, out)
    study: dict[str, Any] = {
        "name": name_from(f"{result.study[:40]}-{entry.name}"),
        "seed": header.seed,
        "baselines": [],
        "blend": entry.kind == "blend",
        "data": data,
        "validation": {"metric": header.metric, **header.validation},
        "search": [
            _fixed_search(member, name, header) for member, name in zip(members, _names(members), strict=True)
        ],
    }
    remarks = [
        f"The configs of {entry.name} in {result.study}@{result.version}, fixed.",
        "Running this refits them. To score the exported model itself on new outcomes, use `tuner evaluate`.",
        "They were chosen on these rows, so their score on them flatters. Quote the estimate in config.json.",
        "The table's path is relative to this file; --data names another."
        if {"path", "builtin"} & set(data)
        else "Pass the table with --data.",
    ]
    return "".join(f"# {remark}\n" for remark in remarks) + tomli_w.dumps(study)


def _names(members: list[Member]) -> list[str]:
    """A search that gave several members has them numbered."""
    searches = [member.search for member in members]
    return [
        name if searches.count(name) == 1 else f"{name[:75]}-{searches[: at + 1].count(name)}"
        for at, name in enumerate(searches)
    ]


def _fixed_search(member: Member, name: str, header: Header) -> dict[str, Any]:
    space = {key: "none" if value is None else value for key, value in as_fixed(member.params).items()}
    return {
        "name": name,
        "model": member.model,
        "optimizer": "grid",
        "recipe": header.entries[member.search].recipe or "guided",
        "select_features": False,
        "features": member.features,
        "space": space,
    }


def _with_relative_paths(table: dict[str, Any], out: Path) -> dict[str, Any]:
    """An export travels, and should not tell where its author keeps things."""
    relative = dict(table)
    if isinstance(table.get("events"), dict):
        relative["events"] = _with_relative_paths(table["events"], out)
    if "path" in table and (path := Path(table["path"])).is_absolute():
        shares_a_folder = any(out.is_relative_to(folder) for folder in path.parents[:-2])
        relative["path"] = Path(os.path.relpath(path, out)).as_posix() if shares_a_folder else path.name
    return relative
