"""The rules. What a rule asks is its function's docstring."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from manual.suites import heading, suites
from manual.tables import listed, table
from storebench.reports.submission.validation import CONTENT_RULES, rule_name
from storebench.results.spec import EDITIONS
from storebench.rules import evidence
from storebench.rules.rule import Rule
from storebench.rules.submission import layout
from storebench.workloads.checkpointing.rules import job as checkpointing
from storebench.workloads.training.rules import job as training
from storebench.workloads.training.rules.limits import limits_of
from storebench.workloads.unrated import recorded_faults
from storebench.workloads.vector import rules as vector


def page() -> Iterator[str]:
    yield "# Rules"
    yield (
        "storebench checks these rules at the end of each run, and the findings decide the "
        "[verdict](../explanation/verdicts.md). A rule marked *planned* needs no I/O, so "
        "`--sb-plan` shows its finding and `--sb-division` refuses a run that would break it. "
        "A result is at best OPEN if it lacks the evidence for a rule marked *essential*."
    )
    yield (
        "The columns 3.0 and 2.0 give the rule's section in that edition of the published MLPerf "
        'Storage rules. "Own" marks a rule that storebench adds, and a dash one that the edition '
        "does not have. [Presets and limits](presets.md) gives the limits that the rules of "
        "ingestion, inference and the pipeline name."
    )
    yield "## Evidence"
    yield "These rules say how far the figures can be trusted. They apply to every suite."
    yield _table(evidence.RULES)
    for suite in suites():
        yield heading(suite)
        yield _table(suite.rules)
        if changes := _CHANGES.get(suite.name):
            yield from changes()
    yield "## Other tools' results"
    yield "This rule applies to mlpstorage's KV-cache and vector results, which are not rated."
    yield _table([recorded_faults])
    yield from _submission()


def _checkpointing_changes() -> Iterator[str]:
    yield "A change to a parameter that is not in the next table makes a full-size result INVALID."
    yield table(
        ["You may change", "Best verdict"],
        [
            [listed([*checkpointing.FREE_KEYS, "--sb-direct"]), "CLOSED"],
            [listed(checkpointing.OPEN_KEYS), "OPEN"],
            [
                listed(checkpointing.KEYS_WITH_THEIR_OWN_RULE),
                "Decided by `checkpoint-count`, `subset` and `rank-count`",
            ],
        ],
    )


def _training_changes() -> Iterator[str]:
    yield (
        "A change to a parameter that is not in the next table makes a full-size result INVALID. "
        "CLOSED may also set `reader.data_loader` to `builtin`, or to the model's published "
        "loader. The rules `checkpoint` and `direct-io` still apply."
    )
    free = [f"{key}*" if key.endswith(".") else key for key in training.FREE_KEYS]
    rows = []
    for verdict, always, field in (("CLOSED", free, "closed_keys"), ("OPEN", [], "open_keys")):
        by_edition = {edition: getattr(limits_of(edition), field) for edition in EDITIONS}
        shared = [
            k for k in by_edition[EDITIONS[0]] if all(k in keys for keys in by_edition.values())
        ]
        rows.append([listed([*shared, *always]), verdict])
        for edition, keys in by_edition.items():
            if more := [key for key in keys if key not in shared]:
                rows.append([listed(more), f"{verdict}, in edition {edition} only"])
    yield table(["You may change", "Best verdict"], rows)


def _vector_changes() -> Iterator[str]:
    def keys(names: Iterable[str]) -> str:
        return listed(f"vector.{name}" for name in names)

    yield (
        f"CLOSED may set {keys(vector._TUNING)}. It may raise {keys(vector._MAY_RISE)}. With a "
        f"real engine it may also set {keys(vector._HELD_BY_RECALL)}, because the rule `recall` "
        "catches a setting that gives up accuracy for speed."
    )


_CHANGES = {
    "checkpointing": _checkpointing_changes,
    "training": _training_changes,
    "vector": _vector_changes,
}


def _submission() -> Iterator[str]:
    yield "## Submission folders"
    yield (
        "`storebench validate` applies these rules to a [submission folder](submission.md), and "
        "repeats each result's own warnings. Edition 2.0 had no validator, so its published "
        "folders depart from more of the rules."
    )
    on_layout: tuple[Callable[..., Iterator[str]], ...]
    on_layout = (layout.root_entries, *layout.ORGANIZATION_RULES, *layout.SYSTEM_RULES)
    asked = {rule_name(rule): rule.__doc__ or "" for rule in on_layout} | CONTENT_RULES
    yield table(["Rule", "What it asks"], ([f"`{name}`", text] for name, text in asked.items()))


def _table(rules: Sequence[Rule]) -> str:
    editions = EDITIONS if any(rule.sections for rule in rules) else ()
    rows = []
    for rule in rules:
        sections = [rule.sections.get(e, "-") if rule.sections else "own" for e in editions]
        marks = ["*planned*"] * rule.before_io + ["*essential*"] * rule.essential
        rows.append([f"`{rule.id}` {', '.join(marks)}", f"{rule.summary} {rule.reason}", *sections])
    return table(["Rule", "What it asks", *editions], rows)
