"""`convert`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

from bnframe.cli import display
from bnframe.cli.arguments import (
    Allow,
    Encoding,
    From,
    Json,
    Normalize,
    Options,
    To,
    listed,
    options_from,
)
from bnframe.cli.messages import with_flags
from bnframe.core.errors import BnframeError, FormatError, counted, file_problem, warn
from bnframe.core.losses import Loss
from bnframe.core.network import Network
from bnframe.files import transfer
from bnframe.files.folders import NetworkPath, network_paths
from bnframe.files.formats import exporter_for, extension_of
from bnframe.files.streams import is_standard_output, writing
from bnframe.files.strictness import Strictness


def convert(
    files: Annotated[
        list[str], Argument(metavar="IN OUT", help="Or, with --out-dir, any files and folders.")
    ],
    source_format: From = None,
    target_format: To = None,
    strict: Annotated[
        bool, Option("--strict", help="Write nothing if anything would be lost.")
    ] = False,
    allow: Allow = None,
    portable: Annotated[
        bool, Option("--portable", help="Rename to what other tools accept.")
    ] = False,
    bins: Annotated[
        int | None, Option(metavar="N", help="Cut each continuous variable into N intervals.")
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Unroll a dynamic network to N steps.")
    ] = None,
    out_dir: Annotated[
        str | None, Option(metavar="DIR", help="Convert every file into this folder.")
    ] = None,
    case: Annotated[
        str | None, Option(metavar="FILE", help="With UAI, also write these findings as OUT.evid.")
    ] = None,
    option: Options = None,
    normalize: Normalize = False,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Write a network in another format, and report any loss.

    \b
    bnframe convert model.xdsl model.bif
    bnframe convert hybrid.net discrete.bif --bins 10
    bnframe convert dynamic.xdsl unrolled.bif --steps 5
    bnframe convert models --out-dir converted --to xdsl --strict --allow order
    """
    options = options_from(option)
    strictness = Strictness.of(strict, listed(allow))

    def convert_one(source: str, target: str) -> list[Loss]:
        entry = exporter_for(target, target_format)
        if case and (".uai" not in entry.component.extensions or is_standard_output(target)):
            raise BadParameter("--case writes a UAI evidence file, beside a UAI network file")
        incoming = transfer.Incoming.open(source, source_format, normalize, encoding)
        network, losses = transfer.convert(
            incoming, target, entry, options, strictness, portable, bins, steps
        )
        if case:
            _write_evidence(case, network, f"{target}.evid")
        return losses

    if out_dir is None:
        if len(files) != 2 or (json and is_standard_output(files[1])):
            raise BadParameter("give one input and one output file, or use --out-dir")
        if Path(files[0]).is_dir():
            raise BadParameter(f"{files[0]} is a folder; convert it with --out-dir DIR --to FORMAT")
        with display.warnings_shown() as warnings:
            losses = convert_one(*files)
        if json:
            display.as_json({"losses": losses, "warnings": warnings})
        return

    if target_format is None:
        raise BadParameter("with --out-dir, name the format with --to")
    suffix = extension_of(target_format)
    sources = network_paths(files, source_format, excluded=Path(out_dir))
    results = _convert_all(sources, Path(out_dir), suffix, convert_one)
    failures = sum(result["error"] is not None for result in results)
    if json:
        losses, warnings = [], []
        for result in results:
            losses += result["losses"]
            warnings += result["warnings"]
        display.as_json({"losses": losses, "warnings": warnings, "files": results})
    else:
        display.line(f"converted {len(results) - failures} of {counted(len(results), 'file')}")
    raise Exit(1 if failures else 0)


def _convert_all(
    sources: list[NetworkPath],
    folder: Path,
    suffix: str,
    convert_one: Callable[[str, str], list[Loss]],
) -> list[dict[str, Any]]:
    """Convert files into a folder, never over another of the inputs or of the outputs."""
    _make_folder(folder)
    # For each file that must not be overwritten, the input that it is or that it was made from.
    owners = {_identity(source): source for source, _ in sources}

    def convert_safely(source: str, target: str) -> list[Loss]:
        existing = _identity(target)
        owner = owners.get(existing, source)
        if existing and owner != source:
            raise FormatError(f"{source} was not converted: {target} is taken by {owner}")
        _make_folder(Path(target).parent)
        losses = convert_one(source, target)
        owners.pop(existing, None)
        owners[_identity(target)] = source
        if existing:
            warn(f"{target} was already there, and has been replaced")
        return losses

    results = []
    for source, relative in sources:
        name = Path(relative.name.removesuffix(".gz")).stem + suffix
        target = str(folder / relative.parent / name)
        result: dict[str, Any] = {"input": source, "output": None, "losses": [], "error": None}
        with display.warnings_shown(about=source) as warnings:
            try:
                result["losses"] = convert_safely(source, target)
                result["output"] = target
            except BnframeError as error:
                result["error"] = with_flags(str(error))
                display.notify("error", display.with_path(source, str(error)))
        result["warnings"] = warnings
        results.append(result)
    return results


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FormatError(file_problem("make the folder", folder, error)) from None


def _identity(path: str) -> tuple[int, int] | None:
    """A file's device and inode, or None if it does not exist.

    Paths cannot be compared instead, since two that differ in letter case may be the same file.
    """
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _write_evidence(case: str, network: Network, path: str) -> None:
    from bnframe.files.cases import read_case, uai_evidence_text

    text = uai_evidence_text(read_case(case, network), network)
    with writing(path) as file:
        file.write(text.encode())
