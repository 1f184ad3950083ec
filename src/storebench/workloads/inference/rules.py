"""storebench's own rules for inference: those of the cold start, then those of the KV cache."""

from storebench.results.scoring.attempt import Attempt
from storebench.rules import project
from storebench.rules.rule import Finding, failed, passed, rule
from storebench.workloads.inference.kv.rules import RULES as KV_RULES
from storebench.workloads.inference.kv.rules import limits_of


@rule("published", essential=True, reason="How files were written affects how fast they load.")
def published(attempt: Attempt) -> Finding | None:
    """The results include the publish of the model that was loaded."""
    if not attempt.phases("load"):
        return None
    if attempt.phases("publish"):
        return passed("the load read what the publish wrote")
    advice = "Give its results folder to `storebench report` too, or run test_publish again."
    return failed("the publish of this model is not among the results", advice)


# No rule asks for a model larger than the clients' memory, because a real one fits in it.
RULES = project.project_rules(
    limits_of,
    published,
    project.durable(lambda window: window.total("files"), "publish"),
    project.cold_reads("load"),
    project.repeated(limits_of, "load"),
    *KV_RULES,
)
