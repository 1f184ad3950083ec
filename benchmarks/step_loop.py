"""The step loop's own cost: two ranks on null://, with full-size samples and the h100's steps.

For the late wake-ups, a preloaded library delays every sleep, half of them by over 0.15 ms.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean

from msgspec.structs import replace

from benchmarks.command import run_case
from benchmarks.harness import Options, Row, interleave, require_program, run, scratch
from storebench.workloads.training.epochs import au_percent, rank_epochs, total

RANKS = 2
STEPS = {"unet3d": 10, "cosmoflow": 1000}
BATCH = {"unet3d": 7, "cosmoflow": 1}


def on_null(options: Options) -> Iterator[Row]:
    for model, floor in (("unet3d", 99.5), ("cosmoflow", 97.0)):
        yield from _rows(model, model, options, floor)
    with scratch(options.disk) as folder:
        late = replace(options, environment={**os.environ, "LD_PRELOAD": late_wakeups(folder)})
        yield from _rows("cosmoflow, woken late,", "cosmoflow", late, 95.0)


def late_wakeups(folder: Path) -> str:
    """Build the library that makes a process wake late."""
    source, library = Path(__file__).with_name("late_wakeups.c"), str(folder / "late_wakeups.so")
    compiler = require_program("cc", "gcc", "clang")
    options = ["-O2", "-shared", "-fPIC", "-o", library]
    run([compiler, *options, str(source), "-ldl", "-lm"], folder, os.environ)
    return library


def _rows(name: str, model: str, options: Options, floor: float) -> Iterator[Row]:
    figures = interleave({name: partial(_train, model, options)}, options.rounds)[name]
    for figure, values in figures.items():
        yield Row(f"{name} {figure}", values, at_least=floor if figure == "AU %" else None)


def _train(model: str, options: Options) -> dict[str, float]:
    files = RANKS * STEPS[model] * BATCH[model]
    arguments = [f"--sb-model={model}", "--sb-accelerator=h100", f"--sb-ranks={RANKS}"]
    arguments += ["--sb-storage=null://", "--sb-scale=1", "--sb-param=train.epochs=1"]
    arguments.append(f"--sb-param=dataset.num_files_train={files}")
    runs = run_case("training", arguments, options)
    (epoch,) = (window for done in runs for window in done.windows("epoch"))
    duration_s = mean(rank.duration_s for rank in rank_epochs(epoch))
    return {
        "AU %": au_percent(epoch) or 0,
        "spinning, % of a core": 100 * (total(epoch, "spin_cpu_s") or 0) / RANKS / duration_s,
    }
