"""Putting the demo's study and events where the user can edit them."""

from pathlib import Path

from hepgrove import files
from hepgrove.errors import HepgroveError

_HERE = Path(__file__).parent


def unpack(folder: Path) -> Path:
    """Copy what is not there yet, and return the study file. Overwrites nothing."""
    if folder.exists() and not folder.is_dir():
        raise HepgroveError(f"{folder} is a file: give a folder to -o")
    sources = [_HERE / "study.yaml", *sorted(_HERE.glob("events/*.root"))]
    copies = {folder / source.relative_to(_HERE): source.read_bytes() for source in sources}
    for target, data in copies.items():
        if target.exists() and target.read_bytes() != data:
            raise HepgroveError(
                f"{target} is not the demo's, and is kept: give another folder to -o, or run your "
                f"version with 'hepgrove run {folder / 'study.yaml'} -o {folder}'"
            )
    for target, data in copies.items():
        if not target.exists():
            files.write_bytes(target, data)
    return folder / "study.yaml"
