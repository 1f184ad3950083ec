"""Vector search: build an index on the storage, search it, and update it while searching."""

from pathlib import Path

from storebench import Phase, Role, Search, define_workload
from storebench.workloads.vector import scoring
from storebench.workloads.vector.engines.choice import is_emulated, needs
from storebench.workloads.vector.fit import fit
from storebench.workloads.vector.plan import plan
from storebench.workloads.vector.presets import PRESETS
from storebench.workloads.vector.rules import RULES
from storebench.workloads.vector.served import LEAST_SHARE
from storebench.workloads.vector.settings import CONTENT, VectorSettings

WORKLOAD = define_workload(
    "vector",
    origin="storebench",
    edition="storebench-1",
    settings=VectorSettings,
    roles={CONTENT: Role.DATA},
    presets=PRESETS,
    phases={
        "build": Phase(once=True, ignores=("ranks",), cached_share=1, needs=needs),
        "search": Phase(
            after="build",
            ignores=("vector.updates_per_s", "vector.update_batch"),
            cached_share=1 - LEAST_SHARE,
            open_ended=True,
        ),
        "update": Phase(
            after="build", optional=True, cached_share=1 - LEAST_SHARE, open_ended=True
        ),
    },
    metrics=Path(__file__).with_name("benchmark.yaml"),
    rules=RULES,
    numa=is_emulated,  # A real index is built by one rank, and one server may answer all.
    fit=fit,
    plan=plan,
    measure=scoring.measure,
    search=Search("search", curve=scoring.curve),
)
