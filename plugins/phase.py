"""One running test: its ranks, and the record that grows as they work."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from storebench.errors import InputError, RankError
from storebench.plugins.cases import Case, phase_name
from storebench.plugins.choices import Choices
from storebench.plugins.commands import command_for
from storebench.plugins.fitness import Fitness
from storebench.plugins.progress import Progress
from storebench.plugins.search import Bisection
from storebench.plugins.site import Access, Site
from storebench.ranks import functions, protocol
from storebench.ranks.job import Job, Stall
from storebench.ranks.launchers import launch_for
from storebench.results.files import stamped_id
from storebench.results.phase_log import PhaseLog
from storebench.results.run import Run
from storebench.results.spec import BUILT_IN, EDITIONS, Spec
from storebench.results.writer import RunWriter
from storebench.workloads.draft import Request
from storebench.workloads.registry import built_in
from storebench.workloads.saved import conclude

SAVE_INTERVAL_S = 1.0
LOCK_INTERVAL_S = 1.0


class ActivePhase:
    def __init__(
        self,
        item: pytest.Function,
        case: Case,
        writer: RunWriter,
        access: Access,
        choices: Choices,
        earlier_runs: Callable[[], list[Run]],
    ) -> None:
        self.case = case
        self.site = Site(case.spec, access, case.workload.name if case.workload.own_folder else "")
        self._access = access
        self.search: Bisection | None = None
        self._item = item
        self.choices = choices
        self._earlier_runs = earlier_runs
        self.begin(writer)

    def begin(self, writer: RunWriter) -> None:
        """Start the record. A search does this again for each load that it tries."""
        self.writer = writer
        self.spec = writer.spec
        self.log = PhaseLog(phase_name(self._item), self.spec.ranks)
        self._job: Job | None = None
        self._fault: BaseException | None = None
        self._fitness = Fitness(
            self.spec, self.call, self._access, self.case.workload.node_local(self.spec)
        )
        self._saved_at_s = self._lock_checked_s = 0.0
        self._saved_windows = 0
        self._surveyed: tuple[str, ...] | None = None
        self._trace = None
        if self.choices.save_trace:
            from storebench.plugins.own_trace import OwnTrace

            self._trace = OwnTrace()
        writer.phases.append(self.log)
        writer.save_summary()
        writer.log(f"{self.log.name}: started")
        probe = f" with {self.spec.ranks}" if self.spec.ranks != self.case.spec.ranks else ""
        point = f" ({self.spec.sweep.label})" if self.spec.sweep else ""
        # Last, because only a phase that has begun is finished, and so has its line closed.
        self.progress = Progress(self._item.config, f"{self.log.name} {self.case.id}{probe}{point}")

    def command_for(self, phase: str, without: str = "") -> str:
        return command_for(self._item, phase, without)

    def new_data_id(self) -> str:
        return stamped_id()

    def borrow(self, workload: str, model: str, parameters: Mapping[str, object] | None) -> Spec:
        """A built-in workload's settings, for this case's ranks, scale and storage."""
        spec, texts = self.spec, {key: str(value) for key, value in (parameters or {}).items()}
        edition = spec.edition if spec.edition in EDITIONS else EDITIONS[0]
        asked = Request.beside(spec, model=model, edition=edition, parameters=texts)
        asked, resolve = replace(asked, hosts=self.case.hosts), built_in(workload).resolve
        if spec.sweep and asked.scale is None:  # All its points run at one scale.
            counts = {sibling.ranks for sibling in self.case.siblings}
            asked = replace(
                asked, scale=min(resolve(replace(asked, ranks=n)).scale for n in counts)
            )
        borrowed = resolve(asked)
        if borrowed.storage != spec.storage:
            raise InputError(f"The parameters of {model} name other storage. Use --sb-storage.")
        if borrowed.direct != spec.direct:
            raise InputError(f"The parameters of {model} ask for direct I/O. Use --sb-direct.")
        self.log.facts |= {
            f"{workload}_model": model,
            f"{workload}_scale": borrowed.scale,
        }
        return borrowed

    def start_ranks(self) -> Job:
        if self._job is None:
            self._job = self.another_job(self.hear)
            self.writer.hosts = self._job.hosts()
            is_local = self.choices.placement.is_local
            self.log.facts |= self._fitness.check(self.writer.hosts, is_local)
        return self._job

    def another_job(self, listener: Callable[[protocol.Event], None]) -> Job:
        """Start this case's ranks once more. The caller must end the job."""
        ranks, log_path = self.spec.ranks, self.writer.log_path("stderr")
        launch = launch_for(self.choices.placement, ranks, self.case.workload.numa(self.spec))
        return Job(launch, ranks, self.choices.timeout_s, log_path, listener)

    def start_writers(self) -> None:
        """Start the ranks, and refuse to go on if a host cannot write."""
        self.start_ranks()
        self._fitness.require_writable()

    def is_node_local(self) -> bool:
        """Whether each host has a storage of its own. Only remote ranks are started to tell."""
        if not self.choices.placement.is_local:
            self.start_ranks()
        return self._fitness.is_node_local

    def prepare(self, function: functions.RankFunction, values: dict[str, Any]) -> protocol.Call:
        described = functions.describe(function)
        arguments = functions.encode_arguments(function, values)
        if self._fault is not None:
            raise RankError("The ranks have already failed, so this test cannot use them again.")
        folders = self.site.folders_in_use
        return protocol.Call(
            described,
            arguments,
            self.spec.storage,
            self.site.folder,
            self.spec.direct,
            self.choices.save_trace,
            self.site.writes_in_order,
            None if folders == self._surveyed else folders,
        )

    @contextlib.contextmanager
    def failing_for_good(self) -> Iterator[None]:
        """Any fault in the block fails the phase, and so does a window that some ranks lack."""
        try:
            yield
            if names := self.log.unmatched:
                raise RankError(
                    f"Only some ranks timed {', '.join(names)}. "
                    "Every rank must enter the same timed blocks, in the same order."
                )
        except BaseException as error:
            self._fault = error
            self.site.hurry()
            raise

    def call(self, function: functions.RankFunction, values: dict[str, Any]) -> list[msgspec.Raw]:
        call = self.prepare(function, values)
        with self.failing_for_good():
            returned = self.start_ranks().call(call)
        self.keep_peaks(returned)
        return [each.value for each in returned]

    def keep_peaks(self, returned: list[protocol.Returned]) -> None:
        peaks = self.log.peak_memory_bytes
        for each in returned:
            peaks[each.rank] = max(peaks.get(each.rank, 0), each.peak_memory_bytes)

    @property
    def has_stalled(self) -> bool:
        fault = self._fault
        return isinstance(fault, Stall) or isinstance(fault and fault.__cause__, Stall)

    def conclude(self) -> None:
        """Finish a phase whose test has ended well, unless it has lost its lock."""
        if self._fault is None:
            self.site.check_lock()
            if self._job is not None:
                self._fitness.unlock()
        self.finish(None)

    def finish(self, error: str | None) -> None:
        """End the ranks and save the record. A fault that the test caught still fails it."""
        error = error or (None if self._fault is None else str(self._fault) or "Interrupted.")
        if error:
            self._fault = self._fault or RankError(error)
            self.site.hurry()
        try:
            if self._job is not None:
                self._job.stop() if error else self._job.finish()
        finally:
            named = [w for w in self.log.windows if w.name == self.log.name]
            self.progress.close(None if error else named or self.log.windows)
            had_ranks, self._job = self._job is not None, None
            self.log.finish(error)
            if self.spec.origin != BUILT_IN:
                run = self.writer.run()
                earlier = [each for each in self._earlier_runs() if each.path != run.path]
                self.log.conclusion, self.log.rulings = conclude(self.case.workload, earlier, run)
            self.writer.save()
            self.writer.log(f"{self.log.name}: {self.log.status}{f': {error}' if error else ''}")
        trace, self._trace = self._trace, None
        if trace:
            trace.save(self.writer.folder, self.log.name, self.log.windows)
        if error and had_ranks and (swept := self.site.sweep()):
            self.writer.log(f"{self.log.name}: unfinished uploads aborted: {swept}")

    def hear(self, event: protocol.Event) -> None:
        match event:
            case protocol.Beat():
                self.progress.hear(event)
                self._watch_lock()
            case protocol.Sampled():
                self.writer.add_sample(event.host, event.sample)
            case protocol.Surveyed():
                self.writer.surroundings[event.host] = event.surroundings
                self._surveyed = event.folders
            case protocol.Traced() if self._trace:
                self._trace.add(event)
            case protocol.Timed():
                if whole := self.log.add(event.rank, event.window, self.writer.hosts):
                    self.writer.log(
                        f"{whole.name}: {whole.written_bytes} bytes written, "
                        f"{whole.read_bytes} read, in {whole.duration_s:.6f} s"
                    )
        now_s = time.monotonic()
        if len(self.log.windows) > self._saved_windows and now_s >= self._saved_at_s:
            self.writer.save_summary()
            self._saved_windows = len(self.log.windows)
            # A large job's summary is slow to save, and must not crowd out the ranks' messages.
            self._saved_at_s = now_s + max(SAVE_INTERVAL_S, 20 * (time.monotonic() - now_s))

    def _watch_lock(self) -> None:
        """A run that has lost its lock must not go on writing among another's files."""
        if self._fault is None and time.monotonic() > self._lock_checked_s + LOCK_INTERVAL_S:
            self._lock_checked_s = time.monotonic()
            self.site.check_lock(afresh=False)
