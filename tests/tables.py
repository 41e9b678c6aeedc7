"""Small simulated tables, and studies of them, for the tests to share."""

import numpy as np
import pandas as pd


def loans(rows=120, seed=0):
    """Two classes that depend on the first two columns, with gaps, a category and awkward names."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        random.normal(size=(rows, 4)).round(4),
        columns=["Tier 1 ratio (%)", "R&D/Sales", "Rủi ro tín dụng", "size"],
    )
    risk = frame.iloc[:, 0] - frame.iloc[:, 1] + 0.5 * random.normal(size=rows)
    frame.loc[random.random(rows) < 0.1, "size"] = np.nan
    return frame.assign(
        region=random.choice(["north", "south", "east"], rows), failed=np.where(risk > 0.5, "Yes", "No")
    )


def earnings(banks=15, years=range(2012, 2021), seed=0):
    """A panel with gaps, in which next year's eps follows this year's roa."""
    random = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([[f"B{n:02}" for n in range(banks)], years], names=["bank", "year"])
    frame = frame.to_frame(index=False)
    frame["roa"], frame["roe"] = random.normal(size=(2, len(frame))).round(4)
    frame["eps"] = (
        2 * frame.groupby("bank")["roa"].shift().fillna(0) + 0.2 * random.normal(size=len(frame))
    ).round(4)
    return frame[random.random(len(frame)) > 0.05].reset_index(drop=True)


def study(target="failed", model="svm", trials=12, data=None, search=None, **top):
    return {
        "name": "s",
        "baselines": [],
        "data": {"target": target, **(data or {})},
        "validation": {"inner": {"folds": 3}, "outer": {"folds": 3}},
        "search": [{"model": model, "trials": trials, **(search or {})}],
        **top,
    }


FORECAST = {"entity": "bank", "time": "year", "horizon": 1}
