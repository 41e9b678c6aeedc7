"""CPU seconds of whole processes, which other work on the machine disturbs less than their wall time."""

import resource

from common import run_tuner


def tuner_cpu_seconds(*arguments, **options):
    """Of one `tuner` command and its children, imports included."""
    before = _children()
    run_tuner(*arguments, **options)
    return _children() - before


def _children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
