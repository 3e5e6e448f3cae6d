"""The application, and what becomes of its errors."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from sc_topo.cli._cluster import cluster
from sc_topo.cli._compare import compare
from sc_topo.cli._compartments import compartments
from sc_topo.cli._hic_cells import cell_compartments, embed_cells, pseudobulk
from sc_topo.cli._tads import tads

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (cluster, tads, compartments, compare, embed_cells, pseudobulk, cell_compartments):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Cell hierarchies, nested TADs, A/B compartments, and what differs between Hi-C maps."""
    if version:
        from importlib import metadata

        typer.echo(metadata.version("scanpy-topo"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(2)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A user's mistake gets one line on stderr."""
    try:
        with _as_a_command():
            return int(app(arguments, prog_name="sc-topo", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return 128 + signal.SIGINT
    except MemoryError:
        return _fail("Out of memory. Read fewer regions or coarser bins, or ask for more memory.")
    except KeyError as error:
        return _fail(error.args[0])
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error)
    except (ValueError, ImportError) as error:
        return _fail(error)
    except Exception as error:
        # A usage error. Its class is click's, or in later versions typer's private copy.
        if hasattr(error, "format_message"):
            return _fail(error.format_message(), status=2)
        raise


def _fail(message: object, status: int = 1) -> int:
    print("sc-topo: error:", *str(message).split(), file=sys.stderr)
    return status


@contextmanager
def _as_a_command() -> Iterator[None]:
    """Hide notices that are meant for programmers, and clean up when a scheduler ends the job."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, before)
