"""The tables that come with the package, so that every bundled study runs offline."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import pandas as pd

from tuner.data import simulated
from tuner.errors import InputError, suggest


class Builtin(NamedTuple):
    load: Callable[[], pd.DataFrame]
    description: str


def _german_credit() -> pd.DataFrame:
    with (files("tuner.data") / "bundled" / "german_credit.csv").open("rb") as file:
        return pd.read_csv(file, na_filter=False)


BUILTINS = {
    "german-credit": Builtin(
        _german_credit,
        "German credit data: 1,000 loans, by Hans Hofmann. UCI Machine Learning Repository, CC BY 4.0.",
    ),
    "simulated-bank-failure": Builtin(
        simulated.bank_failure, "Simulated data: 400 banks over four quarters, 12 ratios, 60 failures."
    ),
    "simulated-call-reports": Builtin(
        simulated.call_reports, "Simulated data: quarterly reports of 600 banks, 2005-2014, through a crisis."
    ),
    "simulated-failure-list": Builtin(
        simulated.failure_list, "Simulated data: the failures among the banks of simulated-call-reports."
    ),
    "simulated-soundness": Builtin(
        simulated.soundness, "Simulated data: 30 countries, 2008-2023, 12 Financial Soundness Indicators."
    ),
    "simulated-worldbank": Builtin(
        simulated.worldbank, "Simulated data: 30 countries, 2008-2023, under the World Bank's column names."
    ),
    "simulated-eps": Builtin(
        simulated.eps, "Simulated data: 40 banks, 2013-2023, four ratios and earnings per share."
    ),
    "simulated-eps-small": Builtin(
        partial(simulated.eps, banks=12),
        "Simulated data: 12 banks, 2013-2023, four ratios and earnings per share.",
    ),
}


def load_builtin(name: str) -> pd.DataFrame:
    return _find(name).load()


def describe_builtin(name: str) -> str:
    """One line that credits real data, or that starts with "Simulated"."""
    return _find(name).description


def _find(name: str) -> Builtin:
    if name not in BUILTINS:
        raise InputError(f"There is no built-in table {name!r}. {suggest(name, BUILTINS)}")
    return BUILTINS[name]
