"""The `sc-topo` command. Each subcommand imports its libraries late, so that `--help` is quick."""

from sc_topo.cli._app import main

__all__ = ["main"]
