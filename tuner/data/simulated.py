"""Seeded, simulated panels with heavy tails, gaps and known relevant features. No row is a real bank's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

TAIL_DEGREES = 4  # of Student's t

# name: (typical level, spread, weight in the risk of failure)
BANK_RATIOS = {
    "tier1_ratio": (13.0, 0.22, -1.0),
    "equity_to_assets": (10.0, 0.20, 0.0),
    "npl_ratio": (2.0, 0.50, 1.0),
    "loan_loss_reserves": (1.5, 0.30, 0.0),
    "construction_loans": (10.0, 0.40, 0.8),
    "cost_to_income": (65.0, 0.12, 0.0),
    "asset_growth": (6.0, 4.0, 0.0),
    "roa": (0.8, 0.6, -0.8),
    "net_interest_margin": (3.6, 0.15, 0.0),
    "liquid_assets": (20.0, 0.25, 0.0),
    "loans_to_deposits": (80.0, 0.12, 0.0),
    "rate_gap": (0.0, 8.0, 0.0),
}
# name: (typical level, spread, correlation with the country's health)
SOUNDNESS_INDICATORS = {
    "RCRWA": (18.0, 0.13, 0.8),
    "TCRWA": (15.5, 0.14, 0.8),
    "NLNPC": (15.0, 0.35, -0.8),
    "NLTGL": (5.0, 0.35, -0.85),
    "PTNL": (50.0, 0.12, 0.4),
    "ROA": (0.8, 0.5, 0.8),
    "ROE": (8.0, 5.0, 0.75),
    "IMGI": (58.0, 0.09, 0.1),
    "NEGI": (60.0, 0.09, -0.5),
    "LATA": (26.0, 0.18, 0.5),
    "LASTL": (48.0, 0.22, 0.45),
    "NPFEC": (3.0, 4.0, -0.2),
}
# Each code takes the simulated indicator that behaves most like it.
WORLD_BANK_CODES = {
    **{"LATA": "gfddsi01", "NLTGL": "gfddsi02", "TCRWA": "gfddsi03", "RCRWA": "gfddsi05"},
    **{"LASTL": "gfddsi06", "PTNL": "gfddsi07", "IMGI": "gfddei01", "NPFEC": "gfddei03"},
    **{"ROA": "gfddei05", "ROE": "gfddei06", "NEGI": "gfddei07"},
}
CAN_BE_NEGATIVE = {"asset_growth", "roa", "rate_gap", "ROA", "ROE", "NPFEC"}
CRISES = {2008: -0.8, 2009: -1.1, 2020: -0.6, 2021: -0.3}


def bank_failure(seed: int = 0) -> pd.DataFrame:
    """400 banks over four quarters, with 12 ratios. 15% of the banks fail.

    Failure depends on `tier1_ratio`, `npl_ratio`, `construction_loans` and `roa`, and most on bad loans
    together with construction loans. The other eight ratios are noise. 2% of the cells are missing.
    """
    random = np.random.default_rng(seed)
    frame = _panel("bank", 400, "quarter", ["2009Q1", "2009Q2", "2009Q3", "2009Q4"])
    traits = {name: _shocks(random, 400) for name in BANK_RATIOS}
    risk = sum(weight * traits[name] for name, (_, _, weight) in BANK_RATIOS.items())
    risk = risk + traits["npl_ratio"].clip(0) * traits["construction_loans"].clip(0)
    risk = risk + 0.6 * random.standard_normal(400)
    for name, (level, spread, _) in BANK_RATIOS.items():
        scores = traits[name][:, None] + 0.25 * _shocks(random, (400, 4))
        frame[name] = _with_gaps(random, _ratio(name, level, spread, scores), 0.02)
    frame["failed"] = np.repeat(np.where(risk > np.quantile(risk, 0.85), "Yes", "No"), 4)
    return frame


def soundness(seed: int = 0) -> pd.DataFrame:
    """30 countries from 2008 to 2023, with the 12 Financial Soundness Indicators.

    One persistent health factor per country, which dips in 2008-09 and 2020-21, drives every indicator;
    `IMGI` and `NPFEC` only faintly. The last two countries lack 35% of their cells, the others 0.3%.
    """
    random = np.random.default_rng(seed)
    years = range(2008, 2024)
    frame, shape = _panel("country", 30, "year", years), (30, len(years))
    health = _persistent(random, shape, 0.9) + [CRISES.get(year, 0.0) for year in years]
    gaps = np.repeat([0.003] * 28 + [0.35] * 2, len(years))
    for name, (level, spread, correlation) in SOUNDNESS_INDICATORS.items():
        scores = correlation * health + np.sqrt(1 - correlation**2) * _persistent(random, shape, 0.8)
        frame[name] = _with_gaps(random, _ratio(name, level, spread, scores), gaps)
    return frame


def worldbank(seed: int = 0) -> pd.DataFrame:
    """`soundness` under the column names of the World Bank's Global Financial Development Database."""
    return soundness(seed).rename(columns=WORLD_BANK_CODES).assign(region="Europe & Central Asia")


def eps(seed: int = 0, banks: int = 40) -> pd.DataFrame:
    """Banks from 2013 to 2023, with four ratios and earnings per share.

    Next year's `eps` follows an S-curve in this year's `roe`, peaks at a middling `capital_ratio`, and
    has a term in `roe` times `profit_margin`. `roa` adds nothing to those. 3% of the bank-years are absent.
    """
    random = np.random.default_rng(seed)
    years = range(2013, 2024)
    frame, shape = _panel("bank", banks, "year", years), (banks, len(years) + 1)  # 2012 gives 2013's eps
    returns, capital, margin, other = (_persistent(random, shape, 0.6) for _ in range(4))
    frame["roa"] = (0.8 + 0.3 * returns + 0.2 * other)[:, 1:].ravel().round(3)
    frame["roe"] = (9 + 4 * returns)[:, 1:].ravel().round(3)
    frame["capital_ratio"] = (15 * np.exp(0.15 * capital))[:, 1:].ravel().round(3)
    frame["profit_margin"] = (20 + 6 * margin)[:, 1:].ravel().round(3)
    next_eps = 1 + np.tanh(1.5 * returns) * (1 + 0.6 * np.tanh(margin)) + 2.5 * np.exp(-(capital**2) / 1.5)
    frame["eps"] = (next_eps + 0.12 * _shocks(random, shape))[:, :-1].ravel().round(3)
    return frame[random.random(len(frame)) >= 0.03].reset_index(drop=True)


def call_reports(seed: int = 0) -> pd.DataFrame:
    """Quarterly reports of 600 banks from 2005 to 2014, keyed as the FDIC's are. They have no label.

    A crisis from 2008 to 2011 sours loans, most at banks with many `construction_loans`. Losses wear down
    `leverage_ratio`, and a bank with little of it is soon closed. Other banks leave by merging.
    `liquid_assets` and `net_interest_margin` are noise.
    """
    return _banking_crisis(seed)[0]


def failure_list(seed: int = 0) -> pd.DataFrame:
    """The failures among the banks of `call_reports` until 2014, and five banks that were only assisted."""
    return _banking_crisis(seed)[1]


def _banking_crisis(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    random = np.random.default_rng(seed)
    quarters = pd.period_range("2005Q1", "2014Q4", freq="Q")
    shape = (600, len(quarters))
    stress = np.exp(-(((np.arange(len(quarters)) - 19) / 6) ** 2))  # peaks in 2009Q4
    construction = 9 * np.exp(0.5 * _persistent(random, shape, 0.99).clip(-3, 3))
    soured = (0.4 * _persistent(random, shape, 0.93)).clip(max=2) + stress * np.log1p(construction / 4)
    bad_loans = 1.2 * np.exp(soured)
    roa = 1.6 - 0.6 * bad_loans + 0.4 * _persistent(random, shape, 0.5)
    usual = 9.5 * np.exp(0.15 * _shocks(random, shape[0]))
    leverage = np.tile(usual[:, None], shape[1])
    for now in range(1, shape[1]):
        before = leverage[:, now - 1]
        leverage[:, now] = before + 0.3 * roa[:, now].clip(max=0) + 0.05 * (usual - before)
        leverage[:, now] += 0.3 * _shocks(random, shape[0])

    closed = random.random(shape) < 0.0003 + 0.6 / (1 + np.exp(1.5 * (leverage - 2).clip(max=20)))
    leaves = closed | (random.random(shape) < 0.005)  # in the quarter after the report
    leaves[:, -1] = True
    last = leaves.argmax(axis=1)
    reports = _panel("bank", shape[0], "REPDTE", quarters.end_time.normalize().tolist())
    reports = reports.rename(columns={"bank": "NAME"})
    reports.insert(0, "CERT", np.repeat(1000 + 7 * np.arange(shape[0]), shape[1]))
    ratios = {
        "leverage_ratio": leverage,
        "npl_ratio": bad_loans,
        "construction_loans": construction,
        "roa": roa,
        "liquid_assets": 20 * np.exp(0.25 * _persistent(random, shape, 0.9)),
        "net_interest_margin": 3.6 * np.exp(0.15 * _persistent(random, shape, 0.9)),
    }
    for name, values in ratios.items():
        reports[name] = _with_gaps(random, values.ravel().round(3), 0.002)

    failed = np.flatnonzero(closed[np.arange(shape[0]), last] & (last < shape[1] - 1))
    assisted = np.flatnonzero(last == shape[1] - 1)[:5]
    events = reports.iloc[np.r_[failed * shape[1] + last[failed], assisted * shape[1] + 16]]
    failures = events[["CERT", "NAME"]].assign(
        FAILDATE=events["REPDTE"] + pd.to_timedelta(random.integers(10, 85, len(events)), "D"),
        RESTYPE=np.repeat(["FAILURE", "ASSISTANCE"], [len(failed), len(assisted)]),
    )
    reported = (np.arange(shape[1]) <= last[:, None]).ravel()
    return reports[reported].reset_index(drop=True), failures.sort_values("FAILDATE", ignore_index=True)


def _panel(entity: str, count: int, time: str, periods: Sequence[object]) -> pd.DataFrame:
    names = [f"Simulated {entity} {number:0{len(str(count))}}" for number in range(1, count + 1)]
    return pd.MultiIndex.from_product([names, list(periods)], names=[entity, time]).to_frame(index=False)


def _shocks(random: np.random.Generator, shape: int | tuple[int, int]) -> np.ndarray:
    """Heavy-tailed draws with a variance near 1, cut off where a ratio would become absurd."""
    return (random.standard_t(TAIL_DEGREES, shape) * np.sqrt(1 - 2 / TAIL_DEGREES)).clip(-6, 6)


def _persistent(random: np.random.Generator, shape: tuple[int, int], memory: float) -> np.ndarray:
    """One first-order autoregression per row."""
    paths = _shocks(random, shape)
    for period in range(1, shape[1]):
        paths[:, period] = memory * paths[:, period - 1] + np.sqrt(1 - memory**2) * paths[:, period]
    return paths


def _ratio(name: str, level: float, spread: float, scores: np.ndarray) -> np.ndarray:
    values = level + spread * scores if name in CAN_BE_NEGATIVE else level * np.exp(spread * scores)
    return values.ravel().round(3)


def _with_gaps(random: np.random.Generator, values: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    return np.where(random.random(len(values)) < share, np.nan, values)
