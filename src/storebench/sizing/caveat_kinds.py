"""The kinds of warning that come with a sizing from results, and what each means."""

from typing import Literal

CaveatKind = Literal[
    "null-storage",
    "trial",
    "unsynced",
    "cached",
    "other-model",
    "other-settings",
    "other-saves",
    "small-dataset",
    "subset",
    "unknown-cache",
    "client-limited",
    "rank-0",
    "invalid",
    "slow-read",
    "slow-write",
    "several-storages",
]

SERIOUS: dict[CaveatKind, str] = {
    "null-storage": "The run was on `null://`, which does no I/O.",
    "trial": "The run was scaled down, or shared its client with other cases.",
    "unsynced": "The run did not sync its writes.",
    "cached": "The run read from the client's memory. This does not count against a checkpoint's "
    "write rate.",
    "other-model": "The run was of another model.",
    "other-settings": "The run had another sample size, step time or parameter.",
    "other-saves": "The run did not save the checkpoints that the model saves between its steps.",
    "small-dataset": "The run had too little data to defeat the storage's caches.",
    "subset": "The run wrote only some ranks' part of the checkpoint. The whole checkpoint is "
    "timed at that rate.",
}
"""These rank the results against each other, so the worst comes first."""

OTHERS: dict[CaveatKind, str] = {
    "unknown-cache": "The run has no proof that its reads were cold.",
    "client-limited": "The client's CPU was the limit, so the storage may be faster.",
    "rank-0": "The run timed only rank 0, which makes a save look faster than it was.",
    "invalid": "The run broke a rule of the benchmark.",
    "slow-read": "Reading a checkpoint takes longer than the `--restart` that you gave.",
    "slow-write": "The storage cannot finish one save before the next begins.",
    "several-storages": "The results come from several storages. Choose one with `--system` or "
    "`--storage`.",
}
