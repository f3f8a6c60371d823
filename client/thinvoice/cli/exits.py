"""How errors leave the command line: one message, and an exit status that scripts can tell apart."""

import click

from thinvoice_shared import errors

# 1 is for input that cannot be used, and 2 is click's for a wrong command line.
_EXIT_CODES: dict[type[Exception], int] = {
    errors.ModelError: 3,
    errors.LinkError: 4,
    errors.BusyError: 4,
    errors.AuthenticationError: 5,
}


def exit_code(error: Exception) -> int:
    return next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1)


def report(problem: Exception | str) -> None:
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    click.echo(f"thinvoice: {problem}", err=True)
