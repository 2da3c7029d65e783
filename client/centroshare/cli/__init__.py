"""The `centroshare` command."""

import typer

from centroshare.cli import server

app = typer.Typer()
app.command()(server.serve)
app.command()(server.worker)


def main() -> None:
    app()
