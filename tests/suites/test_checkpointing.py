"""The checkpointing suite, run as a user runs it."""

import json
import re
import shutil
from collections import Counter

import pytest

from product import TINY, Product, counts, refused
from storebench.results.reader import read_results
from storebench.units import GIB, MIB
from storebench.workloads.checkpointing import layout


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_a_write_then_a_read_count_ten_of_each(checkpoint_results):
    (result,) = strict_json(checkpoint_results / "report.json")["results"]
    assert (result["verdict"], result["ranks"], len(result["runs"])) == ("TRIAL", 8, 2)
    assert (result["metrics"]["writes"], result["metrics"]["reads"]) == (10, 10)


def test_a_run_leaves_the_official_files_as_versioned_strict_json(checkpoint_results):
    folder = min((checkpoint_results / "checkpointing/llama3-8b").iterdir())
    assert {path.name for path in folder.iterdir()} == {
        "summary.json",
        "dlio_config",
        f"checkpointing_{folder.name}_metadata.json",
        f"checkpointing_{folder.name}_timeseries.json",
        "checkpointing_run.stdout.log",
        "checkpointing_run.stderr.log",
        *(f"{rank}_{kind}.json" for rank in range(8) for kind in ("output", "per_epoch_stats")),
    }
    for path in folder.glob("*.json"):
        assert re.fullmatch(r"storebench-[a-z-]+/1", strict_json(path)["schema"])
    (samples,) = strict_json(next(folder.glob("*timeseries.json")))["samples_by_host"].values()
    assert samples[-1]["memory_used_bytes"] > 0
    assert samples[-1]["timestamp"].endswith("Z")


def test_the_score_is_bytes_over_the_slowest_ranks_time(checkpoint_results):
    write, _ = read_results([checkpoint_results]).runs
    folder = checkpoint_results / "checkpointing/llama3-8b" / write.stamp
    ranks = [strict_json(folder / f"{rank}_per_epoch_stats.json")["1"] for rank in range(8)]
    slowest_s = sum(max(r[f"save_ckpt{i}"]["duration"] for r in ranks) for i in range(1, 11))
    data = checkpoint_results.parent / "storebench-data"
    on_disk = sum(path.stat().st_size for path in data.rglob("*.pt"))
    (result,) = strict_json(checkpoint_results / "report.json")["results"]
    assert on_disk == 10 * layout.checkpoint_bytes(write.spec)
    assert result["metrics"]["write_gib_per_s"] == pytest.approx(on_disk / GIB / slowest_s)


def test_no_block_repeats_across_files_ranks_or_checkpoints(checkpoint_results):
    blocks = Counter()
    for path in (checkpoint_results.parent / "storebench-data").rglob("*.pt"):
        data = path.read_bytes()
        blocks.update(data[start : start + 4096] for start in range(0, len(data) - 4096, 4096))
    assert len(blocks) > 5000
    assert set(blocks.values()) == {1}


def test_one_run_does_both_phases_of_each_case_in_turn(product):
    done = product.suite(
        "checkpointing", "-v", "--sb-ranks=1,2", TINY[1], "--benchmark-json=times.json"
    )
    assert done.returncode == 0, done.output
    order = re.findall(r"^(write|read) llama3-8b-(\d)ranks: .* timed", done.stdout, re.MULTILINE)
    assert order == [("write", "1"), ("read", "1"), ("write", "2"), ("read", "2")]
    results = product.report()["results"]
    assert [(r["ranks"], r["metrics"]["writes"], r["metrics"]["reads"]) for r in results] == [
        (1, 10, 10),
        (2, 10, 10),
    ]
    assert "10 writes, 10 reads" in done.stdout
    times = strict_json(product.folder / "times.json")["benchmarks"][0]["stats"]["data"]
    first = read_results([product.results]).runs[0]
    assert times == pytest.approx([window.duration_s for window in first.windows("write")])


@pytest.mark.parametrize("phase", ["write", "read"])
def test_a_phase_name_selects_that_phase_alone(product, phase):
    models = "--sb-model=llama3-8b,llama3-70b,llama3-405b,llama3-1t"
    done = product.suite("checkpointing", "--collect-only", "-q", "-k", phase, models)
    assert re.findall(r"::(test_\w+)\[", done.stdout) == [f"test_{phase}"] * 4


def test_memory_stays_small_when_the_files_are_large(product):
    options = ("--sb-storage=null://", "--sb-ranks=1", "--sb-scale=0.25", *counts(1, 1))
    done = product.suite("checkpointing", *options)
    assert done.returncode == 0, done.output
    (run,) = read_results([product.results]).runs
    assert run.windows("write")[0].written_bytes > 3 * GIB
    assert max(phase.peak_memory_bytes for phase in run.phases) < 200 * MIB
    assert not product.storage.exists()


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_strace_agrees_with_the_reported_bytes_and_fsyncs(product):
    calls = "trace=read,write,pread64,pwrite64,preadv,pwritev,preadv2,pwritev2,fsync,fdatasync"
    tracer = ("strace", "-ff", "--seccomp-bpf", "-y", "-s0", "-e", calls, "-o", "calls")
    done = product.suite("checkpointing", *TINY, *counts(3, 2), prefix=tracer)
    assert done.returncode == 0, done.output
    seen = Counter()
    for log in product.folder.glob("calls.*"):
        for call, result in re.findall(r"^(\w+)\(\d+<.*\.pt>.* = (\d+)$", log.read_text(), re.M):
            kind = re.search("read|write|sync", call)[0]
            seen[kind] += 1 if kind == "sync" else int(result)
    (run,) = read_results([product.results]).runs
    assert seen == {
        "write": sum(window.written_bytes for window in run.windows("write")),
        "read": sum(window.read_bytes for window in run.windows("read")),
        "sync": sum(window.requests["fsync"] for window in run.windows("write")),
    }
    assert seen["sync"] == 3 * 4


def test_a_plan_touches_neither_storage_nor_results(product):
    done = product.suite("checkpointing", "--sb-plan", "--sb-model=llama3-405b", "--sb-scale=1")
    assert done.returncode == 0, done.output
    assert f"{29706158080 + 76105374720} bytes" in done.stdout
    assert "Space free" in done.stdout
    assert not product.storage.exists()
    assert not product.results.exists()


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("written"))
    done = product.suite("checkpointing", *TINY, *counts(2, 0))
    assert done.returncode == 0, done.output
    return product


@pytest.fixture
def copy(written, product):
    shutil.copytree(written.folder, product.folder, dirs_exist_ok=True)
    return product


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[70001] ^= 4
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (flip_a_bit, "70001"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "5000"),
        (lambda path: path.unlink(), "missing"),
    ],
)
def test_a_damaged_checkpoint_fails_the_read_and_is_named(copy, damage, said):
    path = copy.storage / "llama3-8b/global_epoch1_step2/zero_pp_rank_1_mp_rank_0_optim_states.pt"
    damage(path)
    error = refused(copy, copy.suite("checkpointing", *TINY, *counts(0, 2)))
    assert str(path) in error
    assert said in error.replace(str(path), "")
    (result,) = [r for r in copy.report()["results"] if r["verdict"] == "INVALID"]
    assert (result["metrics"]["reads"], result["metrics"]["read_gib_per_s"]) == (1, None)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--sb-ranks=1", TINY[1]), "--sb-ranks: written with 2, now 1"),
        (TINY, "--sb-param=checkpoint.num_checkpoints_read=2"),
    ],
)
def test_a_read_with_other_settings_than_the_write_is_refused(copy, options, said):
    assert said in refused(copy, copy.suite("checkpointing", "-k", "read", *options))


def test_a_read_with_nothing_written_prints_the_write_command(product):
    error = refused(product, product.suite("checkpointing", "--sb-ranks=2", counts(0, 1)[0]))
    command = "pytest --pyargs storebench.suites.checkpointing -k write --sb-ranks=2"
    assert error.endswith(f"{command} {counts(10, 1)[0]}")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--sb-model=lama3-8b"], "Did you mean llama3-8b?"),
        (["--sb-param=checkpoint.fsnyc=true"], "Did you mean checkpoint.fsync?"),
        (["--sb-model=llama3-70b", "--sb-ranks=24", "--sb-division=closed"], "--sb-ranks=64"),
        (["--sb-model=llama3-1t", "--sb-ranks=1024", "--sb-scale=1"], "Not enough space"),
        (["--sb-storage=/proc/storebench"], "/proc/storebench"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_any_io(product, options, said):
    assert said in refused(product, product.suite("checkpointing", *options))
    assert not list(product.folder.rglob("*.pt"))


def test_full_storage_fails_the_write(product):
    # A limit on file size makes the kernel refuse a write part of the way through a file.
    limited = ("prlimit", f"--fsize={20 * MIB}")
    done = product.suite("checkpointing", "--sb-ranks=1", "--sb-scale=0.002", prefix=limited)
    assert "optim_states.pt" in refused(product, done)
    assert not list(product.storage.rglob("storebench-manifest.json"))


def test_files_that_storebench_did_not_make_are_never_overwritten(product):
    name = "llama3-8b/global_epoch1_step1/zero_pp_rank_0_mp_rank_0_model_states.pt"
    theirs = product.storage / name
    theirs.parent.parent.mkdir(parents=True)
    theirs.parent.symlink_to(product.write(f"real/{theirs.name}", "a real checkpoint").parent)
    assert str(theirs) in refused(product, product.suite("checkpointing", *TINY))
    assert theirs.read_text() == "a real checkpoint"


def test_a_second_write_replaces_the_set_and_clean_leaves_the_users_files(copy):
    notes = copy.write(copy.storage / "llama3-8b/global_epoch1_step1/notes.txt", "mine")
    name = "llama3-8b/global_epoch1_step5000/zero_pp_rank_0_mp_rank_0_optim_states.pt"
    real = copy.write(copy.storage / name, "a real checkpoint")
    done = copy.suite("checkpointing", *TINY, *counts(1, 1))
    assert done.returncode == 0, done.output
    assert len(list(copy.storage.rglob("*.pt"))) == 4 + 1
    assert "Would remove 4 files" in copy.cli("clean", "--dry-run").stdout
    assert "Removed 4 files" in copy.cli("clean").stdout
    assert {path for path in copy.storage.rglob("*") if path.is_file()} == {notes, real}
    assert copy.cli("clean", "mistyped").returncode == 2


def test_a_read_that_skips_the_damage_does_not_clear_it(copy):
    flip_a_bit(next(copy.storage.glob("*/global_epoch1_step2/*optim*")))
    for reads, exit_code in ((2, 1), (1, 0)):
        assert copy.suite("checkpointing", *TINY, *counts(0, reads)).returncode == exit_code
    assert copy.cli("report", copy.results).returncode == 1
