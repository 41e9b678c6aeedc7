"""The command's arguments and exit statuses. Each command imports what it needs, so `--help` is instant."""

import argparse
import gc
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tuner import __version__
from tuner.cli.startup import postpone_heavy_imports
from tuner.errors import InputError, TunerError
lazy from tuner.cli.commands import COMMANDS

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130
SECONDS_TO_STOP = 3.0
RESUMES = " Every finished trial is kept; the same command resumes."


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tuner",
        description="Run tuning studies with an honest estimate, compare them, and export the best config.",
        epilog="Try: tuner run german-credit",
    )
    parser.add_argument("--version", action="version", version=f"bank-tuner {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary)
        if "study" in shared:
            own.add_argument("study", help="a stored study's name, or NAME@VERSION")
        if "store" in shared:
            own.add_argument("--store", metavar="DIR", help="the store's folder (default: ./mlruns)")
        if "json" in shared:
            own.add_argument("--json", action="store_true", help="print JSON")
        if "set" in shared:
            example = "search.trials=100" if name == "run" else "sheet=2, or any other key of [data]"
            own.add_argument(
                "--set", action="append", default=[], metavar="KEY=VALUE", help=f"e.g. {example}"
            )
        return own

    run = command("run", "run or resume a study", "store", "json", "set")
    run.add_argument("study", help="a study file, or a bundled study's name")
    run.add_argument("--data", type=Path, metavar="FILE", help="a table to use in place of the study's")
    run.add_argument("--jobs", type=int, metavar="N", help="workers (default: one per core)")
    run.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler to run the fits on")

    init = command("init", "write a study file that suits a table", "set")
    init.add_argument("data", type=Path, help="a table: CSV, a workbook, Parquet, Stata, SPSS and others")
    init.add_argument("--target", required=True, metavar="COLUMN", help="what to predict")
    init.add_argument("--entity", metavar="COLUMN", help="which bank or country a row is about")
    init.add_argument("--time", metavar="COLUMN", help="which period a row is about")
    init.add_argument("--horizon", type=int, metavar="N", help="predict the target N periods ahead")
    init.add_argument("--within", type=int, metavar="N", help="predict an event in the next N periods")
    init.add_argument("--seconds", type=float, metavar="N", help="about how long the study should take")
    init.add_argument("--out", type=Path, metavar="FILE", help="default: the table's name with .toml")

    command("list", "list the bundled and the stored studies", "store")
    command("show", "show a study's result", "study", "store", "json")

    trials = command("trials", "print a study's trials as CSV", "study", "store")
    trials.add_argument("--search", metavar="NAME", help="only this search")
    trials.add_argument("--fold", help="only this fold: final, 1, 2, ...")

    command("predictions", "print a study's held-out predictions as CSV", "study", "store")

    compare = command("compare", "rank searches and baselines by paired differences", "store", "json")
    compare.add_argument("studies", nargs="+", metavar="study", help="stored studies that share their folds")

    report = command("report", "write the verdict and its figures as one HTML file", "study", "store")
    report.add_argument("--out", type=Path, metavar="FILE", help="default: STUDY-report.html")
    report.add_argument("--tables", type=Path, metavar="DIR", help="also write each table as CSV and LaTeX")
    report.add_argument("--figures", type=Path, metavar="DIR", help="also write each figure as SVG and PDF")

    ui = command("ui", "open the MLflow UI on the store", "store")
    ui.add_argument("study", nargs="?", help="link to this study alone")
    ui.add_argument("--port", type=int, metavar="N", help="default: 5000, or any free port")

    export = command("export", "write the best config and its fitted model", "study", "store")
    export.add_argument("--search", metavar="NAME", help="a search or baseline (default: the winner)")
    export.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    export.add_argument("--force", action="store_true", help="replace an export that is there")
    export.add_argument("--features", type=int, metavar="N", help="the model of this size from a front")
    export.add_argument("--register", metavar="NAME", help="also put the model in MLflow's registry")

    predict = command("predict", "print an exported model's predictions as CSV", "set")
    evaluate = command(
        "evaluate", "score an exported model on new outcomes, without refitting", "set", "json"
    )
    for own in (predict, evaluate):
        own.add_argument("export", type=Path, help="a folder that `tuner export` wrote")
        own.add_argument("data", type=Path, help="a table with the model's columns")
        own.add_argument("--trust", action="store_true", help="load a model of your own class")
    predict.add_argument("--out", type=Path, metavar="FILE", help="write a CSV or Parquet file")
    predict.add_argument("--latest", action="store_true", help="only the rows of the last period")
    predict.add_argument("--top", type=int, metavar="N", help="only the N highest, ranked")
    predict.add_argument(
        "--reasons", type=int, default=0, metavar="N", help="the N features that raise each most"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    is_run = arguments.command == "run"
    try:
        COMMANDS[arguments.command](arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail(f"Interrupted.{RESUMES}" if is_run else "Interrupted.", INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except TunerError as error:
        return _fail(f"Error: {error}", BAD_INPUT if isinstance(error, InputError) else FAILURE)
    except OSError as error:
        resume = " Once that is put right, the same command resumes." if is_run else ""
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"Error: {place}{(error.strerror or str(error)).rstrip('.')}.{resume}", FAILURE)
    except MemoryError:
        return _fail("Error: out of memory. Use fewer rows, features, folds or --jobs.", FAILURE)
    return 0


def console_script() -> None:
    """`main`, with what only a process of its own may change."""
    for stream in (sys.stdout, sys.stderr):  # on Windows, a redirected stream has the ANSI code page
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.argv[1:2] == ["run"]:
        _stop_soon_after_a_signal()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each fit has one thread, so more only slow the start
    gc.set_threshold(500_000)  # imports and trials make many objects and little garbage
    postpone_heavy_imports()
    status = main()
    if status == INTERRUPTED:
        _leave_now()
    gc.freeze()  # so that leaving does not walk them all again
    sys.exit(status)


def _stop_soon_after_a_signal() -> None:
    """Python hears Ctrl-C only when a compiled fit returns. Leaving without it is as safe as a kill."""
    listening, ringing = socket.socketpair()
    ringing.setblocking(False)
    signal.set_wakeup_fd(ringing.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while listening.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(SECONDS_TO_STOP)
        show_cursor = "\n\x1b[?25h" if sys.stderr.isatty() else ""  # which the progress bar hid
        _fail(f"{show_cursor}Interrupted.{RESUMES}", INTERRUPTED)
        _leave_now()

    threading.Thread(target=watch, daemon=True).start()


def _leave_now() -> NoReturn:
    """A plain exit would wait for the trials that threads are still running."""
    sys.stderr.flush()
    os._exit(INTERRUPTED)


def _fail(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
