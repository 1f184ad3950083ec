"""Build a submission folder from results, which it only reads."""

import os
import tempfile
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from msgspec import Struct

from storebench.errors import InputError
from storebench.inputs.credentials import redact
from storebench.inputs.names import folder_name
from storebench.reports.formats.json_document import render_json
from storebench.reports.report import NOTICE, Report, Result
from storebench.reports.submission.cover import cover_pdf
from storebench.reports.submission.validation import is_published, report_with
from storebench.results.documents import Datasize
from storebench.results.files import write_json
from storebench.results.official.unrated import MLPSTORAGE
from storebench.results.reader import read_results
from storebench.results.spec import DIVISIONS
from storebench.rules.submission.description import Description, read_description
from storebench.rules.submission.layout import PRACTICE, RESULTS_FILE, is_pdf
from storebench.workloads.registry import definition_of

DATASIZE_SCHEMA = "storebench-datasize/1"
_TEXT_SUFFIXES = (".json", ".log", ".txt", ".yaml", ".yml", ".csv", ".md", ".html")


class Order(Struct, frozen=True, kw_only=True):
    results: Path
    system: Path
    organization: str
    target: Path
    pdf: Path | None = None
    practice: bool = False


def build_package(order: Order) -> list[str]:
    """Build the whole folder or nothing, and say what went in and what was left out."""
    try:
        description = _checked(order)
        chosen, remarks = _choose(order, description)
        target = order.target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".storebench-", dir=target.parent) as scratch:
            root = Path(scratch, "package")
            remarks += _fill(root, order, description, chosen)
            root.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot build {order.target}: {error}. Check the paths, permissions and free space."
        ) from error
    return remarks


def _checked(order: Order) -> Description:
    target = order.target
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists and is not an empty folder. Name a new one with -o.")
    if target.resolve().is_relative_to(order.results.resolve()):
        raise InputError(f"{target} is inside the results. Name a folder outside them with -o.")
    if not order.organization.strip():
        raise InputError("--organization is empty. Give it a name.")
    if order.pdf and not is_pdf(order.pdf):
        raise InputError(f"{order.pdf} is not a PDF. Export it again, or leave --pdf out.")
    description = read_description(order.system)
    if description.credentials:
        places = ", ".join(description.credentials)
        raise InputError(f"{places}: This looks like a credential. Remove it.")
    if description.faults and not order.practice:
        raise InputError("\n".join([f"Correct {order.system} first:", *description.faults]))
    return description


def _division(result: Result, description: Description) -> str:
    return PRACTICE if _why_practice(result, description) else result.verdict.lower()


def _why_practice(result: Result, description: Description) -> str | None:
    spec = result.spec
    if spec.origin == MLPSTORAGE:
        return "storebench does not check its rules"
    if not is_published(spec):
        return "MLPerf Storage has no such workload"
    if spec.edition != description.edition:
        return (
            f"it follows edition {spec.edition}, and the description {description.edition} "
            f"(draft another with storebench system --edition {spec.edition})"
        )
    if result.verdict.lower() not in DIVISIONS:
        return f"it is {result.verdict} ({result.reason})"
    return None


def _title(result: Result) -> str:
    return f"{result.spec.workload} {result.spec.model} of {result.attempt.lead.stamp}"


def _choose(order: Order, description: Description) -> tuple[list[Result], list[str]]:
    report = report_with(description, read_results([order.results]))
    remarks = [f"Left out {note.path}: {note.message}" for note in report.notes]
    chosen: dict[tuple[str, str, str], Result] = {}
    for result in reversed(report.results):
        spec = result.spec
        place = (_division(result, description), spec.workload, spec.model)
        if result.superseded or result.attempt.failures:
            cause = "it was superseded" if result.superseded else f"it failed: {result.reason}"
        elif place[0] == PRACTICE and not order.practice:
            cause = f"{_why_practice(result, description)}; --practice takes it in"
        elif place in chosen:
            cause = "a later result has its place, as a system holds one for each model"
        else:
            chosen[place] = result
            continue
        remarks.append(f"Left out {_title(result)}: {cause}")
    if not chosen:
        raise InputError("\n".join([f"{order.results} holds no result to package.", *remarks]))
    if len(systems := sorted({result.spec.system for result in chosen.values()})) > 1:
        raise InputError(
            f"{order.results} holds results of several systems: {', '.join(systems)}. "
            "Package each from a results folder of its own."
        )
    return list(chosen.values()), remarks


def _fill(
    root: Path, order: Order, description: Description, results: Sequence[Result]
) -> list[str]:
    name, remarks = folder_name(description.name or order.system.stem), []
    for result in results:
        division, spec = _division(result, description), result.spec
        home = root / division / folder_name(order.organization)
        model = home / "results" / name / folder_name(spec.workload) / folder_name(spec.model)
        remarks.append(f"Packaged {_title(result)} in {division}: {result.verdict}")
        remarks += _add_result(model, result)
        systems = home / "systems"
        systems.mkdir(exist_ok=True)
        (systems / f"{name}.yaml").write_bytes(description.copy)
        (systems / "NOTICE.md").write_text(f"This is not an official submission.\n\n{NOTICE}\n")
        cover = [
            f"System: {(description.name or name)[:200]}",
            f"Submitter: {order.organization[:200]}",
            f"Date: {date.today()}",
            f"Rules: edition {description.edition}",
            f"Division: {division}",
            f"The system is described in {name}.yaml.",
            f"This is not an official submission. {NOTICE}",
        ]
        pdf = order.pdf.read_bytes() if order.pdf else cover_pdf(cover)
        (systems / f"{name}.pdf").write_bytes(pdf)
    return remarks


def _add_result(model: Path, result: Result) -> list[str]:
    workload, lead, remarks = definition_of(result.spec), result.attempt.lead, []
    series = model / (workload.phase(next(reversed(list(workload.phases)), None)).folder or "")
    document = render_json(Report((result,)))
    for run in result.runs:
        copy = model / (workload.phase(run.phases[0].name).folder or "") / Path(run.path).name
        remarks += _copy_run(Path(run.path), copy)
        document = document.replace(f'"{run.path}"', f'"{os.path.relpath(copy, series)}"')
    series.mkdir(exist_ok=True)
    (series / RESULTS_FILE).write_text(redact(document), encoding="utf-8")
    if sized := workload.official.sizing(lead):
        sizing = model / "datasize" / Path(result.runs[0].path).name
        sizing.mkdir(parents=True)
        record = Datasize(schema=DATASIZE_SCHEMA, from_run=Path(lead.path).name)
        write_json(sizing / "datasize.json", {**record, **sized})
    return remarks


def _copy_run(source: Path, target: Path) -> list[str]:
    remarks = []
    target.mkdir(parents=True)
    for path in sorted(source.rglob("*")):
        copy = target / path.relative_to(source)
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            remarks.append(f"Left out {path}: it is not a plain file")
        elif path.is_dir():
            copy.mkdir()
        elif path.suffix not in _TEXT_SUFFIXES and not path.name.startswith("."):
            remarks.append(f"Left out {path}: it cannot be searched for credentials")
        elif _copy_redacted(path, copy):
            remarks.append(f"Redacted a credential in the copy of {path}")
    return remarks


def _copy_redacted(source: Path, target: Path) -> bool:
    changed = False
    with source.open("rb") as lines, target.open("wb") as copy:
        for line in lines:
            clean = redact(line.decode("latin-1")).encode("latin-1")
            changed |= clean != line
            copy.write(clean)
    return changed
