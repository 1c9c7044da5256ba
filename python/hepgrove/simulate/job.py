"""One run of DelphesPythia8. It exits with 0 after most failures, so its work is checked."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from hepgrove import files
from hepgrove.errors import HepgroveError
from hepgrove.events.delphes import open_delphes
from hepgrove.events.objects import only
from hepgrove.simulate.lhe import Piece
from hepgrove.simulate.process import Process
from hepgrove.simulate.programs import Delphes

_FB_PER_MB = 1e12
_TOTAL = re.compile(r"\| sum\s*\|\s*\d+\s+\d+\s+\d+\s*\|\s*(\S+)\s+(\S+)\s*\|")
_VERSION = re.compile(r"This is PYTHIA version (\S+)")
_COMPLAINT = re.compile(r"^\s*(?:PYTHIA (?:Abort|Error)|\*\* ERROR).*(?:\n {3}\S.*)?", re.MULTILINE)
_INITIALISED = "End PYTHIA Process Initialization"
_LHE_USED_UP = "reached end of Les Houches Event File"
_QUIET = ("numberCount", "numberShowEvent", "numberShowInfo", "numberShowProcess", "numberShowLHA")


class Record(BaseModel, frozen=True):
    """What a finished file holds. It is stored beside the file."""

    format: Literal[1] = 1
    key: str  # Of all that its sample was made from.
    first: int  # The sample's events from this one...
    requested: int  # ...for this many. Jet matching keeps fewer.
    events: int
    seed: int
    sum_of_weights: float
    cross_section_fb: float
    cross_section_error_fb: float
    pythia: str


@dataclass(frozen=True)
class Job:
    delphes: Delphes
    process: Process
    detector: Mapping[str, str]
    piece: Piece | None
    key: str
    first: int
    n_events: int
    seeds: tuple[int, ...]  # The later ones are for when it crashes.
    output: Path

    @property
    def cached(self) -> Path:
        return self.output.with_suffix(".json")

    @property
    def log(self) -> Path:
        return self.output.with_suffix(".log")


def run(job: Job) -> None:
    for seed in job.seeds:
        with tempfile.TemporaryDirectory(prefix="hepgrove") as work:
            status, log = _call(job, seed, Path(work))
            files.write_bytes(job.log, log.encode())
            # Delphes crashes on an event that Pythia gives up on.
            if status < 0 and _INITIALISED in log and seed != job.seeds[-1]:
                continue
            record = _checked(job, seed, status, log, Path(work, "out.root"))
            with files.atomic(job.output) as partial:
                shutil.move(Path(work, "out.root"), partial)
            files.write_bytes(job.cached, record.model_dump_json(indent=1).encode())
            return


def _call(job: Job, seed: int, work: Path) -> tuple[int, str]:
    for name, text in job.detector.items():
        files.write_bytes(work / "cards" / name, text.encode())
    detector = work / "cards" / "hepgrove.run.tcl"
    detector.write_text(f"{next(iter(job.detector.values()))}\nset RandomSeed {seed}\n", "utf-8")
    settings = {"Random:setSeed": "on", "Random:seed": seed, "Main:numberOfEvents": job.n_events}
    if job.process.slha:
        (work / "spectrum.slha").write_text(job.process.slha + "\n", "utf-8")
        settings |= {"SLHA:file": work / "spectrum.slha"}
    if job.piece:
        job.piece.write(work / "events.lhe")
        # One more than there are, so that only the file's end can stop it.
        settings |= {"Beams:frameType": 4, "Beams:LHEF": work / "events.lhe"}
        settings |= {"Main:numberOfEvents": job.n_events + 1, "Beams:nSkipLHEFatInit": 0}
    lines = [*(f"Next:{name} = 0" for name in _QUIET), job.process.card]
    lines += [f"{name} = {value}" for name, value in settings.items()]
    (work / "process.cmnd").write_text("\n".join(lines) + "\n", "utf-8")
    done = subprocess.run(
        [job.delphes.program, detector, work / "process.cmnd", work / "out.root"],
        cwd=job.process.folder,
        env=job.delphes.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    log = re.sub(r"\*\* \d+ events processed\s*", "", done.stdout.decode(errors="replace"))
    return done.returncode, log


def _checked(job: Job, seed: int, status: int, log: str, output: Path) -> Record:
    total, weights = _TOTAL.search(log), np.zeros(0)
    if status == 0 and total:
        with open_delphes(output, "Delphes", {"Event": ["Weight"]}) as reader:
            events = only(reader.read(0, reader.n_entries), "Event")
        weights = np.asarray(events["Weight"], dtype=np.float64)
    is_whole = _LHE_USED_UP in log if job.piece else len(weights) == job.n_events
    if not total or not len(weights) or not is_whole:
        found = _COMPLAINT.search(log)
        cause = " ".join(found[0].split())[:200] if found else f"it ended with status {status}"
        raise HepgroveError(
            f"{job.output.parent.name}: the simulation failed ({cause}): check the cards, and the "
            f"logs in {job.output.parent}"
        )
    version, scale = _VERSION.search(log), _FB_PER_MB * (job.piece.scale if job.piece else 1)
    return Record(
        key=job.key,
        first=job.first,
        requested=job.n_events,
        events=len(weights),
        seed=seed,
        sum_of_weights=weights.sum(),
        cross_section_fb=scale * float(total[1]),
        cross_section_error_fb=scale * float(total[2]),
        pythia=version[1] if version else "unknown",
    )
