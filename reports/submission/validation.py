"""Check a submission folder, carrying on after each violation."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from storebench.errors import InputError, unknown
from storebench.reports.report import Report, Result, report_on
from storebench.results.reader import read_results
from storebench.results.run import Collection, Note, Run
from storebench.results.spec import BUILT_IN, DIVISIONS, EDITIONS, Spec
from storebench.rules.submission import layout
from storebench.rules.submission.departure import Departure
from storebench.rules.submission.description import Description, read_description
from storebench.rules.submission.schema import REMAP_KEY
from storebench.workloads.registry import definition_of

Subject = TypeVar("Subject")
_SOUNDNESS = ("records", "credentials", "stamps", "run-files")
_ACCEPTED = {"closed": ("CLOSED",), "open": ("CLOSED", "OPEN")}
CONTENT_RULES = {
    "description": "The system description follows its schema, and its fields agree with each "
    "other. In edition 3.0, it only warns if remote storage on premises lacks `product_nodes`, or "
    "if a product node's CPU or memory is empty. In 2.0, every fault but a `FILL IN` only warns.",
    "declarations": "The description gives the storage's capabilities, and no run declared "
    "different ones.",
    "credentials": "The description holds no credential.",
    "records": "Every run can be read.",
    "edition": "All of a system's results follow one edition.",
    "verdict": "`closed` holds only CLOSED results, and `open` only OPEN or CLOSED ones. A dataset "
    "that was generated after the runs only warns.",
}
"""What each rule on the files' content asks. The layout's rules have docstrings instead."""


class Violation(Struct, frozen=True):
    rule: str
    message: str


class Listing(Struct, frozen=True):
    """A result, and where the folder puts it."""

    division: str
    organization: str
    system: str
    result: Result


class Validation(Struct, frozen=True):
    listings: list[Listing]
    findings: list[Violation]

    @property
    def violations(self) -> list[Violation]:
        return [each for each in self.findings if not isinstance(each.message, Departure)]

    @property
    def warnings(self) -> list[Violation]:
        return [each for each in self.findings if isinstance(each.message, Departure)]


def is_published(spec: Spec) -> bool:
    """Whether MLPerf Storage has the workload, and so a place for it in a division."""
    return definition_of(spec).origin == BUILT_IN and spec.edition in EDITIONS


def validate(
    root: Path, submitters: Sequence[str] = (), edition: str | None = None, practice: bool = False
) -> Validation:
    """With `practice`, that folder may be there, and need only have sound records."""
    found = Validation([], [] if practice else _apply(layout.root_entries, root))
    organizations = [o for d in (*DIVISIONS, layout.PRACTICE) for o in layout.folders(root / d)]
    names = {folder.name for folder in organizations}
    for name in submitters:
        if name not in names:
            raise unknown("submitter", name, names, "--submitters")
    for organization in organizations:
        if not submitters or organization.name in submitters:
            is_exempt = practice and organization.parent.name == layout.PRACTICE
            found.findings.extend(
                _check_organization(organization, edition, is_exempt, found.listings)
            )
    if not found.listings:
        found.findings.append(Violation("verdict", f"{root} holds no result in a division."))
    return found


def _check_organization(
    folder: Path, edition: str | None, is_exempt: bool, listings: list[Listing]
) -> Iterator[Violation]:
    systems = {each: read_results([each]) for each in layout.folders(folder / "results")}
    editions = {each: edition or _edition_of(systems[each].runs) for each in systems}
    tree = layout.Tree(folder, max(filter(None, editions.values()), default=EDITIONS[0]))
    for rule in layout.ORGANIZATION_RULES:
        yield from _apply(rule, tree)
    for system, collection in systems.items():
        found = _check_system(system, collection, editions[system], listings)
        yield from (each for each in found if not is_exempt or each.rule in _SOUNDNESS)


def _edition_of(runs: Sequence[Run]) -> str | None:
    return next((run.spec.edition for run in runs if is_published(run.spec)), None)


def report_with(description: Description | None, collection: Collection) -> Report:
    """The report, with the description's capabilities and remap time as the runs' own."""
    declared = description.declarations if description else {}

    def declaring(run: Run) -> Run:
        if not _takes_declarations(run):
            return run
        return replace(run, spec=replace(run.spec, parameters=run.spec.parameters | declared))

    return report_on(replace(collection, runs=tuple(map(declaring, collection.runs))))


def _takes_declarations(run: Run) -> bool:
    return REMAP_KEY in definition_of(run.spec).roles


def rule_name(rule: Callable[..., Iterator[str]]) -> str:
    return rule.__name__.replace("_", "-")


def _apply(rule: Callable[[Subject], Iterator[str]], subject: Subject) -> list[Violation]:
    name = rule_name(rule)
    try:
        return [Violation(name, message) for message in rule(subject)]
    except OSError as error:
        return [Violation(name, f"{error.filename} cannot be read: {error.strerror}.")]


def _check_system(
    folder: Path, collection: Collection, edition: str | None, listings: list[Listing]
) -> Iterator[Violation]:
    organization = folder.parent.parent
    division, path = organization.parent.name, organization / "systems" / f"{folder.name}.yaml"
    description = None
    if path.exists():
        try:
            description = read_description(path, edition if edition in EDITIONS else None)
        except InputError as error:
            yield Violation("description", str(error))
        else:
            yield from _description_violations(description, collection.runs)
    system = layout.System(folder, edition if edition in EDITIONS else EDITIONS[0], collection.runs)
    for rule in layout.SYSTEM_RULES:
        yield from _apply(rule, system)
    report = report_with(description, collection)
    for note in (note for note in report.notes if not _is_sizing(note)):
        yield _on_run("records", folder, note.path, f"{note.path}: {note.message}")
    for result in report.results:
        where = result.attempt.lead.path
        if _is_spare_generation(result, report):
            message = f"{where} generated a dataset that no later run here used."
            yield Violation("verdict", Departure(message))
            continue
        listings.append(Listing(division, organization.name, folder.name, result))
        if edition and result.spec.edition != edition:
            message = f"{where} follows {result.spec.edition}, not {edition}."
            yield _on_run("edition", folder, where, message)
        if result.verdict not in _ACCEPTED.get(division, ()):
            message = f"{where} is in {division}, but {result.verdict}: {result.reason}"
            yield _on_run("verdict", folder, where, f"{message.rstrip('.')}.")
        for finding in result.checklist:
            if finding.outcome == "warn" and finding.allows == "CLOSED":
                yield Violation(finding.rule, Departure(f"{where}: {finding}"))


def _on_run(rule: str, system: Path, path: str, message: str) -> Violation:
    """storebench cannot refuse a result of a workload whose rules it does not apply."""
    homes = (system.resolve() / name for name in layout.UNCHECKED_WORKLOADS)
    is_unchecked = any(map(Path(path).is_relative_to, homes))
    return Violation(rule, Departure(message) if is_unchecked else message)


def _is_sizing(note: Note) -> bool:
    """The official tool's `datasize` step leaves a record and no result, as it should."""
    return note.kind == "refused" and Path(note.path).parent.name == "datasize"


def _is_spare_generation(result: Result, report: Report) -> bool:
    """The official validator asks for a generation, but not that it came before the runs."""

    def has_run(each: Result) -> bool:
        return any(part.phase.name != "datagen" for part in each.attempt.parts)

    others = (each for each in report.results if each.spec.model == result.spec.model)
    return result.verdict == "INCOMPLETE" and not has_run(result) and any(map(has_run, others))


def _description_violations(description: Description, runs: Sequence[Run]) -> Iterator[Violation]:
    yield from (Violation("description", fault) for fault in description.faults)
    yield from (Violation("description", Departure(fault)) for fault in description.departures)
    for place in description.credentials:
        yield Violation("credentials", f"{place}: This looks like a credential. Remove it.")
    for run in runs:
        for key, value in description.declarations.items():
            if (own := run.spec.parameters.get(key)) not in (None, value):
                message = f"{run.path} ran with {key}={own}, but the description says {value}."
                yield Violation("declarations", message)
    checkpoints = any(map(_takes_declarations, runs))
    if checkpoints and not description.declarations and not description.faults:
        message = f"{description.name} has checkpoint results, so it needs shared_capabilities."
        yield Violation("declarations", Departure(message))  # Only 2.0 can leave them out.
