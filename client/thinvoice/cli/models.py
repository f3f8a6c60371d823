"""`thinvoice models`."""

import click

import thinvoice
from thinvoice.cli.options import security_options
from thinvoice.link.security import Security


@click.command()
@click.option("--server", required=True, metavar="HOST:PORT", envvar="THINVOICE_SERVER")
@security_options
def models(server: str, security: Security) -> None:
    """List a server's models, the default first.

    Each line has a name, an id and the profiles that the model accepts.
    """
    with thinvoice.Client(server, security) as client:
        for model in client.models():
            click.echo(f"{model.name}\t{model.id}\t{','.join(model.profiles)}")
