"""A sweep as a terminal shows it."""

from storebench.reports.sweeps import advice, grids
from storebench.reports.sweeps.gather import Sweep
from storebench.reports.tables import table_lines
from storebench.reports.text import WIDTH, wrapped

MOST_ROWS = 40


def sweep_lines(sweep: Sweep, *, whole: bool = True) -> list[str]:
    """Unless it is to be `whole`, a long table is left to the saved reports."""
    lines = [*wrapped(advice.title(sweep)), *wrapped(advice.setting(sweep), "  ")]
    blocks = [table_lines(table) for table in grids.listings(sweep)]
    # Only a listing has the two sides of a trade on one line.
    if not (sweep.trades and (whole or _are_short(blocks))):
        blocks = _matrices(sweep) or blocks
    if whole or _are_short(blocks):
        lines += [line for block in blocks for line in ("", *block)]
    else:
        lines += wrapped("The table of all points is in the saved reports.", "  ")
    lines.append("")
    for surface in sweep.surfaces:
        lines += wrapped(advice.conclusion(surface), "  - ")
    for text in advice.warnings(sweep):
        lines += wrapped(text, "  Mind   ", most_lines=None if whole else 3)
    return lines + [x for text in advice.options(sweep) for x in wrapped(text, "  Use    ")]


def _are_short(blocks: list[list[str]]) -> bool:
    return all(len(block) <= MOST_ROWS for block in blocks)


def _matrices(sweep: Sweep) -> list[list[str]]:
    """Empty, unless every metric has two axes and its matrix fits the terminal."""
    if any(len(surface.axes) != 2 for surface in sweep.surfaces):
        return []
    tables = [table_lines(grids.matrix(surface)) for surface in sweep.surfaces]
    if any(len(line) > WIDTH for table in tables for line in table):
        return []
    return [
        [*wrapped(f"{grids.scaled(surface)[1]}, with {surface.axes[1]} across", "  "), *table]
        for surface, table in zip(sweep.surfaces, tables, strict=True)
    ]
