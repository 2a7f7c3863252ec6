"""The command line. Commands import what they need only when called, so that it starts quickly."""

import os
import signal
import sys
import traceback
from functools import partial

import typer

from erisk_bot.cli import campaign, compare, explain, posts, prepare, results, serve
from erisk_bot.conventions import Exit, Failure
from erisk_bot.formats.text import printable
from erisk_runs import InputError

app = typer.Typer(
    help="Train, rehearse and play an eRisk campaign. A research tool: it diagnoses nobody.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they print local variables, the token among them
)
for command in (
    prepare.demo,
    prepare.inspect,
    prepare.train,
    prepare.tune,
    compare.compare,
    prepare.replay,
    serve.serve,
    campaign.check,
    campaign.run,
    campaign.status,
    results.evaluate,
    results.report,
    explain.explain,
    results.export,
):
    app.command()(command)
app.add_typer(posts.app, name="posts")


class _Interrupted(BaseException):
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, partial(_interrupt, os.getpid()))
    try:
        app(prog_name="erisk-bot")
    except _Interrupted:
        _leave(Exit.STOPPED, "stopped")
    except InputError as error:
        _leave(Exit.MISCONFIGURED, f"error: {error}")
    except (
        FileNotFoundError,
        FileExistsError,
        NotADirectoryError,
        IsADirectoryError,
        PermissionError,
    ) as error:
        _leave(Exit.MISCONFIGURED, f"error: {error.filename}: {error.strerror}")
    except (Failure, OSError) as error:
        _leave(Exit.FAILED, f"error: {error}")
    except Exception:
        _leave(Exit.FAILED, traceback.format_exc())


def _interrupt(process: int, *_: object) -> None:
    if os.getpid() != process:  # a worker that a team's code has forked
        os._exit(Exit.STOPPED)
    raise _Interrupted


def _leave(code: Exit, message: str) -> None:
    from erisk_bot.logs import redact

    print(printable(redact(message)), file=sys.stderr)
    sys.exit(code)
