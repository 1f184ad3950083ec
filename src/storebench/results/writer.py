"""Writes a run's folder."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from storebench._version import VERSION
from storebench.errors import StorebenchError
from storebench.inputs.credentials import redact
from storebench.inputs.utf8 import escaped
from storebench.results import files
from storebench.results.documents import (
    EPOCH_STATS_SCHEMA,
    EpochStats,
    Metadata,
    MlpstorageKeys,
    RankOutput,
    Summary,
    TimeSeries,
)
from storebench.results.inventory import write_record
from storebench.results.official import dlio_config
from storebench.results.phase_log import PhaseLog
from storebench.results.records import Host, HostSample, StorageFacts
from storebench.results.run import Run
from storebench.results.scoring.official import job_keys
from storebench.results.spec import Spec

SAMPLE_INTERVAL_S = 1.0
MAX_SAMPLES_PER_HOST = 2048


class Summariser(Protocol):
    """What a workload adds to the files that have the official tool's keys."""

    def summary(self, run: Run) -> dict[str, Any]: ...

    def epoch_stats(self, run: Run, rank: int) -> dict[str, Any]: ...


class RunWriter:
    def __init__(
        self, spec: Spec, workload: Summariser, invoked_at: datetime, command: str | None = None
    ) -> None:
        """`command` is the level that some workloads put between the model and the stamp."""
        self.spec, self._workload = spec, workload
        self.hosts: tuple[Host, ...] = ()
        self.surroundings: dict[str, dict[str, str]] = {}
        """By the name of the host."""
        self.storage: StorageFacts | None = None
        self.labels: dict[str, str] = {}
        self.phases: list[PhaseLog] = []
        self._command = command or "run"
        self._invoked_at = invoked_at
        self._started_at = datetime.now(UTC)
        self._samples: defaultdict[str, list[HostSample]] = defaultdict(list)
        self._sample_interval_s = SAMPLE_INTERVAL_S
        self._dlio_config: dict[str, Any] = {}
        parent = Path(spec.results, spec.workload, spec.model, command or "")
        with _explained(parent):
            self.folder = files.make_stamped_folder(parent, self._started_at)

    def log_path(self, stream: str) -> Path:
        return self.folder / f"{self.spec.workload}_{self._command}.{stream}.log"

    def log(self, line: str) -> None:
        with _explained(self.folder), self.log_path("stdout").open("a", errors="replace") as log:
            log.write(f"{datetime.now(UTC).isoformat(timespec='milliseconds')} {redact(line)}\n")

    def add_sample(self, host: str, sample: HostSample) -> None:
        """Keep a host's sample. A long run keeps every second one, and so on, to stay small."""
        kept = self._samples[host]
        gap_s = (sample.timestamp - kept[-1].timestamp).total_seconds() if kept else float("inf")
        if gap_s >= self._sample_interval_s - SAMPLE_INTERVAL_S * 1.5:
            kept.append(sample)
        if len(kept) > MAX_SAMPLES_PER_HOST:
            self._sample_interval_s *= 2
            for samples in self._samples.values():
                del samples[1::2]

    def run(self) -> Run:
        phases = tuple(log.phase() for log in self.phases)
        return Run(
            path=str(self.folder),
            stamp=self.folder.name,
            spec=self.spec,
            tool_version=VERSION,
            invoked_at=self._invoked_at,
            started_at=self._started_at,
            ended_at=phases[-1].ended_at if phases else None,
            hosts=tuple(
                replace(host, surroundings=self.surroundings.get(host.name, {}))
                for host in self.hosts
            ),
            storage=self.storage,
            labels=self.labels,
            phases=phases,
        )

    def save_summary(self) -> None:
        """Save what a report needs. This is cheap enough to do while the ranks run."""
        run = self.run()
        summary = Summary(status="failed" if run.failed else "passed", phases=run.phases)
        metadata = Metadata(
            tool_version=VERSION,
            status=summary.status,
            error=next((phase.error for phase in run.phases if phase.error), None),
            spec=self.spec,
            invoked_at=self._invoked_at,
            started_at=run.started_at,
            ended_at=run.ended_at,
            hosts=run.hosts,
            storage=run.storage,
            labels=run.labels,
        )
        self._save_dlio_config(run)
        official = {**job_keys(run), **self._workload.summary(run)}
        self._write(files.SUMMARY, _beside(summary, official))
        self._write(
            files.metadata_name(self.spec.workload, run.stamp),
            _beside(metadata, _official_metadata(run, self._command)),
        )

    def save(self) -> None:
        """Save everything, the summary last: it is what says that the run passed."""
        run = self.run()
        for host in self.hosts:
            for rank in host.ranks or ():
                phases = tuple(log.rank_phase(rank) for log in self.phases)
                output = RankOutput(rank=rank, hostname=host.name, phases=phases)
                self._write(files.output_name(rank), output, indent=0)
                epochs = self._workload.epoch_stats(run, rank)
                stats = {**epochs, **EpochStats(schema=EPOCH_STATS_SCHEMA)}
                self._write(files.epoch_stats_name(rank), stats)
        series = TimeSeries(
            start_time=self._started_at,
            end_time=datetime.now(UTC),
            collection_interval_seconds=self._sample_interval_s,
            num_samples=sum(len(samples) for samples in self._samples.values()),
            samples_by_host=dict(self._samples),
        )
        self._write(files.timeseries_name(self.spec.workload, run.stamp), series, indent=0)
        self.save_summary()

    def _save_dlio_config(self, run: Run) -> None:
        folder = self.folder / dlio_config.FOLDER
        for name, content in dlio_config.contents_of(run).items():
            if content != self._dlio_config.get(name):
                with _explained(self.folder):
                    folder.mkdir(exist_ok=True)
                    files.write_atomically(folder / name, dlio_config.as_yaml(content))
                self._dlio_config[name] = content

    def _write(self, name: str, value: object, indent: int = 1) -> None:
        write = files.write_json if isinstance(value, TimeSeries) else write_record
        with _explained(self.folder):
            write(self.folder / name, value, indent)


def save_refusal(results: str, workload: str, invoked_at: datetime, error: str) -> None:
    """Record a command that was refused before anything ran."""
    parent = Path(results, workload, "refused")
    error = escaped(redact(error))
    metadata = Metadata(tool_version=VERSION, status="failed", error=error, invoked_at=invoked_at)
    with _explained(parent):
        folder = files.make_stamped_folder(parent, invoked_at)
        write_record(folder / files.metadata_name(workload, folder.name), metadata)


def _beside(document: msgspec.Struct, official: Mapping[str, object]) -> dict[str, Any]:
    ours = msgspec.structs.asdict(document)
    return {"schema": ours["schema"], **official, **ours}


def _official_metadata(run: Run, command: str) -> MlpstorageKeys:
    runtime = run.ended_at - run.started_at if run.ended_at and run.started_at else None
    return {
        "benchmark_type": run.spec.workload,
        "model": run.spec.model,
        "command": command,
        "run_datetime": run.stamp,
        "runtime": runtime.total_seconds() if runtime is not None else None,
        "num_processes": run.spec.ranks,
        "accelerator": run.spec.accelerator,
        "parameters": dlio_config.nested(run.spec.parameters),
        "override_parameters": run.spec.overrides,
    }


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorebenchError(
            f"Cannot write results in {folder}: {error.strerror}. "
            "Choose a writable folder with free space, with --sb-results=."
        ) from error
