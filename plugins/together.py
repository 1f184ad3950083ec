"""Runs stages at the same time, each as an MPI job of its own, and logs them into one phase."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from storebench.errors import InputError, RankError
from storebench.ranks import protocol
from storebench.ranks.job import Job
from storebench.results.crowding import mark_crowded
from storebench.results.modes import TAIL, window_name

if TYPE_CHECKING:
    from storebench.plugins.phase import ActivePhase

Stage = Callable[[], Sequence[partial[Any]]]
"""A function that gives the calls of a stage's next pass."""


def run_together(phase: "ActivePhase", mode: str, stages: Mapping[str, Stage]) -> float:
    """Repeat each stage until all have run once, and return how many seconds that took.

    A repeat that is still under way by then ends with less competition, so it is logged as the
    tail, which is not scored.
    """
    if not stages or mode == TAIL:
        raise InputError(f"ranks.together needs at least one stage, and a mode other than {TAIL}.")
    first, race = len(phase.log.windows), _Race(phase, mode, list(stages))
    passes = {name: _passes(phase, stage) for name, stage in stages.items()}
    with phase.failing_for_good(), phase.progress.stages(mode, stages), ExitStack() as ending:
        lead, *others = stages
        jobs = {lead: phase.start_ranks()}
        ending.enter_context(jobs[lead].heard_by(partial(race.hear, lead)))
        for stage in others:
            jobs[stage] = phase.another_job(partial(race.hear, stage))
            ending.callback(jobs[stage].stop)
        for job in jobs.values():
            job.hosts()
        started_s = time.monotonic()
        with ThreadPoolExecutor(len(jobs), "stage") as pool:
            try:
                runs = [pool.submit(race.repeat, name, jobs[name], passes[name]) for name in jobs]
                for ended in wait(runs, return_when=FIRST_EXCEPTION).done:
                    ended.result()
            except BaseException:
                for job in jobs.values():
                    job.cancel()
                raise
            list(pool.map(Job.finish, [jobs[stage] for stage in others]))
    if others:
        mark_crowded(phase.log, first, phase.writer.hosts)
    return race.all_ran_s - started_s


def _passes(phase: "ActivePhase", stage: Stage) -> Iterator[list[protocol.Call]]:
    """The calls of each pass, without end. The first pass is ready before the clock starts."""

    def prepare() -> list[protocol.Call]:
        return [phase.prepare(step.func, step.keywords) for step in stage()]

    return itertools.chain([prepare()], iter(prepare, None))


class _Race:
    """What the stages' threads share. The lock also guards the phase's record."""

    def __init__(self, phase: "ActivePhase", mode: str, stages: list[str]) -> None:
        self.all_ran_s = 0.0
        self._phase = phase
        self._mode = mode
        self._lead = stages[0]
        self._lock = threading.Lock()
        self._yet_to_run = set(stages)
        self._running = set(stages)
        self._held: dict[str, list[protocol.Timed]] = {stage: [] for stage in stages}

    def hear(self, stage: str, event: protocol.Event) -> None:
        with self._lock:
            match event:
                case protocol.Timed() if stage in self._yet_to_run:
                    self._log(self._mode, stage, event)
                case protocol.Timed():  # Its mode is known only when the repeat ends.
                    self._held[stage].append(event)
                case protocol.Traced():
                    self._phase.hear(event)
                case protocol.Beat():
                    self._phase.hear(replace(event, job=stage))
                case protocol.Sampled() | protocol.Surveyed() if stage == self._lead:
                    self._phase.hear(event)  # Every job has the same hosts.

    def repeat(self, stage: str, job: Job, passes: Iterator[list[protocol.Call]]) -> None:
        try:
            while stage in self._running:
                self._end_pass(stage, [each for call in next(passes) for each in job.call(call)])
            job.attend(until=lambda: not self._running)
        except RankError as error:
            raise RankError(f"The {stage} stage ({self._mode}): {error}") from error

    def _end_pass(self, stage: str, returned: list[protocol.Returned]) -> None:
        with self._lock:
            for event in self._held[stage]:
                self._log(self._mode if self._yet_to_run else TAIL, stage, event)
            self._held[stage].clear()
            self._phase.keep_peaks(returned)
            if stage in self._yet_to_run:
                self._yet_to_run.remove(stage)
                self._phase.progress.has_run(stage)
                self.all_ran_s = time.monotonic()
            if not self._yet_to_run:
                self._running.remove(stage)

    def _log(self, mode: str, stage: str, event: protocol.Timed) -> None:
        name = window_name(mode, stage, event.window.name)
        self._phase.hear(
            replace(event, window=replace(event.window, name=name, mode=mode, stage=stage))
        )
