"""Each format that storebench stores or prints, with the types that the product writes it from."""

from dataclasses import dataclass

from storebench.reports.formats import json_document
from storebench.reports.gate import render
from storebench.reports.submission.package import DATASIZE_SCHEMA
from storebench.results import documents as stored
from storebench.results.inventory import Marks
from storebench.results.official import dlio_config
from storebench.sizing import answer
from storebench.storage import claims
from storebench.storage.locks import holder
from storebench.traces import stats, store
from storebench.workloads import folder
from storebench.workloads.checkpointing import manifest
from storebench.workloads.datasets import dataset


@dataclass(frozen=True)
class Format:
    versions: tuple[str, ...]
    """Each value of the key `schema` that this release writes."""
    place: str
    parts: tuple[type, ...] = ()
    """The types whose keys make up one JSON object. Empty for a format that is not JSON."""
    other_keys: object = None
    """The type of the values under keys that are data, such as the number of an epoch."""
    other_lines: tuple[type, ...] = ()
    """In a file of JSON lines, the types of the lines after the first."""

    @property
    def name(self) -> str:
        return self.versions[0].removeprefix("storebench-").partition("/")[0]

    @property
    def file(self) -> str:
        return f"schemas/{self.name}.schema.json"


_MANIFEST = f"`{claims.MANIFEST}`"

FORMATS = (
    Format(
        (json_document.SCHEMA,),
        "`report.json` in a results folder, and the output of `storebench report --format json`.",
        (json_document.ReportDocument,),
    ),
    Format(
        (render.SCHEMA,),
        "`gate.json` in a results folder, and the output of `storebench compare --format json`.",
        (render.ComparisonDocument,),
    ),
    Format((answer.SCHEMA,), "The output of `storebench size --format json`.", (answer.Answer,)),
    Format(
        (stats.SCHEMA,),
        "The output of `storebench trace stats --format json`.",
        (stats.TraceStats,),
    ),
    Format(
        (stored.METADATA_SCHEMA,),
        "`WORKLOAD_STAMP_metadata.json` in a run's folder.",
        (stored.Metadata, stored.MlpstorageKeys, Marks),
    ),
    Format(
        (stored.SUMMARY_SCHEMA,),
        "`summary.json` in a run's folder.",
        (stored.Summary, stored.OfficialJob, stored.OfficialScores, Marks),
    ),
    Format(
        (stored.RANK_SCHEMA,), "`RANK_output.json` in a run's folder.", (stored.RankOutput, Marks)
    ),
    Format(
        (stored.EPOCH_STATS_SCHEMA,),
        "`RANK_per_epoch_stats.json` in a run's folder.",
        (stored.EpochStats, Marks),
        other_keys=stored.Epoch,
    ),
    Format(
        (stored.TIMESERIES_SCHEMA,),
        "`WORKLOAD_STAMP_timeseries.json` in a run's folder.",
        (stored.TimeSeries,),
    ),
    Format(
        (DATASIZE_SCHEMA,),
        "`datasize.json` in a submission.",
        (stored.Datasize, stored.DatasetSizing),
    ),
    Format(
        (store.SCHEMA,),
        f"A `{store.SUFFIX}` file, which is gzipped JSON lines. The schema describes one line.",
        (store.Header,),
        other_lines=(store.Batch, store.Ending),
    ),
    Format(
        (claims.CLAIM_SCHEMA,),
        f"`{claims.CLAIM}` on the storage, in each folder that storebench fills.",
        (claims.Claim,),
    ),
    Format(
        manifest.SCHEMAS,
        f"{_MANIFEST} beside a set of checkpoints. Version 2 is written only for a set in DCP's "
        "layout, or one whose first checkpoints `checkpoint.keep` has deleted.",
        (manifest.CheckpointSet,),
    ),
    Format(
        (dataset.UNSEEDED_SCHEMA, dataset.SCHEMA),
        f"{_MANIFEST} beside a dataset. A dataset that has a seed takes version 2.",
        (dataset.Dataset,),
    ),
    Format(
        (folder.SCHEMA, folder.SEEDED_SCHEMA),
        f"{_MANIFEST} beside any other data. Only the pipeline writes version 2, in which the id "
        "also seeds the shards. As `null://` keeps nothing, all its manifests are in "
        "`.null-storage/` in the results folder.",
        (folder.Folder,),
    ),
    Format(
        (holder.SCHEMA,),
        "`.storebench.lock` on the storage. It is plain text that names the host and process of "
        "the run that holds the lock. Version 1 had only the host's name and the process id.",
    ),
    Format(
        (dlio_config.SCHEMA,),
        f"The two YAML files in a run's `{dlio_config.FOLDER}/`, which repeat its settings for "
        "mlpstorage's `reportgen`. storebench's reports take nothing from them.",
    ),
)
