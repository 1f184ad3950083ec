"""Reads each rank's own part in a phase's timed blocks. A summary holds only the job's."""

from pathlib import Path

from storebench.results import files
from storebench.results.documents import RANK_SCHEMA, RankOutput
from storebench.results.json_file import UnreadableError, read_document
from storebench.results.records import Window
from storebench.results.run import PhaseRecord, Run

Block = dict[int, Window]
"""By rank."""


def read_blocks(run: Run, phase: PhaseRecord) -> list[Block]:
    """One for each of the phase's windows, or none if a rank's record is missing or broken."""
    place = run.phases.index(phase)
    blocks: list[Block] = [{} for _ in phase.windows]
    try:
        for rank in range(run.spec.ranks):
            output = read_document(Path(run.path, files.output_name(rank)), RankOutput, RANK_SCHEMA)
            for block, window in zip(blocks, output.phases[place].windows, strict=True):
                block[rank] = window
    except (UnreadableError, IndexError, ValueError):
        return []
    return blocks
