"""A replay is exact only with the code that made the journal."""

from importlib.metadata import version

from tuner import __version__

REPLAY_LIBRARIES = ("numpy", "scikit-learn", "optuna", "pyswarms")


def replay_versions() -> dict[str, str]:
    """Part of a version's identity, and what a cluster's workers must match."""
    return {"bank-tuner": __version__, **{name: version(name) for name in REPLAY_LIBRARIES}}
