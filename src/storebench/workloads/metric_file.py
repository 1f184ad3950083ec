"""Read the metrics that a `benchmark.yaml` declares."""

from collections import defaultdict
from pathlib import Path

from storebench.errors import unknown
from storebench.inputs.settings import Layer, resolve_settings
from storebench.inputs.yaml_file import Entry, read_flat_yaml
from storebench.results.metrics import Metric


def read_metrics(path: Path) -> dict[str, Metric]:
    by_metric: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    for key, entry in read_flat_yaml(path).items():
        section, _, rest = key.partition(".")
        name, _, field = rest.rpartition(".")
        if section.lower() == "metrics" and name:
            by_metric[name][field] = entry
        elif key.lower() not in ("name", "description"):
            raise unknown("key", key, ("name", "description", "metrics.NAME.label"), entry.where)
    return {
        name: resolve_settings(Metric, [Layer("file", fields)], next(iter(fields.values())).where)
        for name, fields in by_metric.items()
    }
