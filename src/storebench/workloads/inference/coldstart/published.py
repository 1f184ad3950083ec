"""Where a model is published, and whether the one found there is the one asked for."""

from typing import Any

from storebench.results.spec import Spec
from storebench.workloads.folder import Folder
from storebench.workloads.inference.coldstart.layout import weights_of


def weights_folder(spec: Spec) -> str:
    return f"inference/{spec.model}/weights"


def facts_of(spec: Spec) -> dict[str, Any]:
    weights = weights_of(spec)
    return {"model_bytes": weights.size_bytes, "shards": len(weights.shards), "scale": spec.scale}


def misfit(spec: Spec, found: Folder) -> str | None:
    if (wanted := facts_of(spec)).items() <= found.facts.items():
        return None
    there, here = (
        ", ".join(f"{key} {facts.get(key)}" for key in wanted) for facts in (found.facts, wanted)
    )
    return f"was published with {there}, and this --sb-scale and load.shard_bytes give {here}"
