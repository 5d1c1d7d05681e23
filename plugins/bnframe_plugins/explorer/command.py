"""`bnframe explore`."""

import socket
import warnings
import webbrowser
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, echo

import bnframe


def explore(
    path: Annotated[
        str | None,
        Argument(metavar="NET", help="A network file. With --edit, it need not exist yet."),
    ] = None,
    edit: Annotated[
        bool, Option("--edit", help="Let the page change and save the network.")
    ] = False,
    out: Annotated[
        str | None, Option(metavar="FILE", help="With --edit, save to this file and not to NET.")
    ] = None,
    backend: Annotated[
        str, Option("--backend", "-b", metavar="NAME", help="The backend to start with.")
    ] = "auto",
    port: Annotated[
        int, Option("--port", min=0, max=65535, metavar="PORT", help="By default, any free one.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    source_format: Annotated[
        str | None, Option("--from", metavar="FORMAT", help="Read as this format.")
    ] = None,
    target_format: Annotated[
        str | None, Option("--to", metavar="FORMAT", help="With --edit, save in this format.")
    ] = None,
    option: Annotated[
        list[str] | None,
        Option("--option", "-o", metavar="KEY=VALUE", help="Set an option of the importer."),
    ] = None,
    normalize: Annotated[
        bool, Option("--normalize", help="Scale rows that do not sum to 1.")
    ] = False,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text's encoding, if not guessed.")
    ] = None,
    max_memory: Annotated[
        str, Option(metavar="SIZE", help="Refuse work that needs more.")
    ] = "4GiB",
) -> None:
    """Query or edit a network in the browser.

    It serves a page on which you click states and watch the beliefs move.

    \b
    bnframe explore examples/burglary.bif
    bnframe explore new.xdsl --edit
    """
    if not edit and (path is None or out or target_format):
        raise BadParameter(
            "give a network file, or --edit" if path is None else "--out and --to need --edit"
        )
    if not all(map(find_spec, ("pygraphviz", "starlette", "uvicorn"))):
        raise bnframe.PluginError(
            "the explorer needs the 'explore' extra; "
            "in a clone of bnframe, run: pip install '.[explore]'"
        )
    from bnframe_plugins.explorer.editor import Editor
    from bnframe_plugins.explorer.editor.saving import Destination, fingerprint
    from bnframe_plugins.explorer.session import Session

    title = Path(path or out or "").name.partition(".")[0] or "network"
    reading: dict[str, Any] = {
        "format": source_format,
        "normalize": normalize,
        "encoding": encoding,
    }
    reading["options"] = dict(text.partition("=")[::2] for text in option or ())
    seen = fingerprint(path) if edit and path else None  # before the file is read, and not after
    if path is None or (edit and path != "-" and not out and not Path(path).exists()):
        network = bnframe.Network(name=title)
        notes = [f"{path} does not exist yet, so the network starts empty"] if path else []
    else:
        network, notes = _read(path, reading)

    if not edit:
        session = Session(network, title, backend, max_memory, notes)
        session.prepare()
        _serve(session, port, browser)
        return
    destination = Destination.of(path, out, target_format, reading, seen, notes)
    _serve(Editor(network, title, backend, max_memory, notes, destination), port, browser)


def _read(path: str, reading: dict[str, Any]) -> tuple[bnframe.Network, list[str]]:
    """A network and the warnings of reading it, which the terminal and the page both show."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        network = bnframe.load(path, **reading)
    for warning in caught or ():
        warnings.warn(warning.message, stacklevel=1)
    return network, [str(each.message).removeprefix(f"reading {path} ") for each in caught or ()]


def _serve(served: Any, port: int, browser: bool) -> None:
    import signal

    import uvicorn

    from bnframe_plugins.explorer.editor import Editor
    from bnframe_plugins.explorer.server import application

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: Any) -> None:
            if sig == signal.SIGINT and isinstance(served, Editor) and served.objects_to_stopping():
                echo("There are unsaved changes. Save them, or press Ctrl-C again.", err=True)
            else:
                super().handle_exit(sig, frame)

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise bnframe.OptionError(f"cannot listen on port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    doing, address = "Exploring", f"http://127.0.0.1:{listener.getsockname()[1]}/"
    if isinstance(served, Editor):
        doing, address = "Editing", f"{address}?token={served.token}"
    echo(f"{doing} at {address} (Ctrl-C stops)")
    if browser:
        webbrowser.open(address)
    Server(uvicorn.Config(application(served), log_level="warning")).run([listener])
