"""Random access in training: its settings, its trials, its rules and its figures."""

from importlib.util import find_spec

import pytest
from msgspec.structs import replace

from edited_runs import finding_of, result_of
from edited_training import at_full_size, with_epochs, with_facts
from storebench.errors import InputError
from storebench.results.reader import read_results
from storebench.results.records import Host
from storebench.units import GIB, KIB
from storebench.workloads.draft import Request
from storebench.workloads.training.access import check_access
from storebench.workloads.training.definition import WORKLOAD as TRAINING
from storebench.workloads.training.settings import TrainingSettings, shape_of, steps_per_epoch

TOKENS = {
    "dataset.format": "tokens",
    "dataset.record_length_bytes": "32772",
    "dataset.num_samples_per_file": "100000",
    "reader.batch_size": "2",
}
SHORT_RUN = TOKENS | {
    "dataset.num_files_train": 2,
    "dataset.num_samples_per_file": 400,
    "reader.read_threads": 2,
    "train.computation_time": 0.001,
    "train.epochs": 2,
    "train.total_training_steps": 3,
}


def resolve(access, parameters=None, **options):
    options = {"storage": "/mnt/s", "model": "resnet50"} | options
    parameters = {"reader.access": access, **(parameters or {})}
    hosts = (Host(name="a", memory_bytes=16 * GIB),)
    return TRAINING.resolve(Request(**options, hosts=hosts, parameters=parameters))


def test_random_access_shuffles_unless_told_not_to():
    key = "reader.sample_shuffle"
    specs = resolve("stream"), resolve("pread"), resolve("mmap", {key: "off"})
    assert [spec.parameters[key] for spec in specs] == ["off", "seed", "off"]
    assert "by pread, shuffled" in TRAINING.plan(specs[1], ["train"]).details["Reading"]


def test_a_frameworks_loader_has_no_queue_depth():
    settings = resolve("pread", {"reader.queue_depth": "2"}).settings(TrainingSettings)
    with pytest.raises(InputError, match="needs the built-in loader"):
        check_access(replace(settings, loader="pytorch"), "/mnt/s")


@pytest.mark.parametrize(("prefetch", "ending"), [(2, "a rank only 4"), (32, "on each thread")])
def test_a_plan_says_if_the_prefetch_limit_holds_the_depth_down(prefetch, ending):
    reader = {"queue_depth": 32, "read_threads": 2, "prefetch_size": prefetch}
    spec = resolve("pread", TOKENS | {f"reader.{key}": str(n) for key, n in reader.items()})
    assert TRAINING.plan(spec, ["train"]).details["Reading"].endswith(ending)


def test_a_plan_counts_the_headers_of_a_tar_shard():
    shape = {"format": "tar", "record_length_bytes": "100", "num_samples_per_file": "999"}
    spec = resolve("stream", {f"dataset.{key}": value for key, value in shape.items()}, scale=1)
    plan = TRAINING.plan(spec, ["datagen"])
    assert plan.storage_bytes == plan.files * 2_048_000


@pytest.mark.parametrize(
    ("access", "parameters", "options", "said"),
    [
        ("mmap", {}, {"storage": "null://"}, "needs a folder"),
        ("mmap", {"dataset.data_folder": "null://"}, {}, "needs a folder"),
        ("mmap", {"reader.odirect": "true"}, {}, "--sb-direct bypasses"),
        ("pread", {"reader.header_reads": "2"}, {}, "Set reader.header_reads=0"),
        ("mmap", {"reader.queue_depth": "2"}, {}, "Set reader.access=pread, or leave the depth"),
        ("stream", {"reader.queue_depth": "2"}, {}, "Set reader.access=pread, or leave the depth"),
        ("pread", {"reader.queue_depth": "257"}, {}, "256"),
        ("pread", {"reader.queue_depth": "256", "reader.read_threads": "17"}, {}, "limit is 4096"),
        ("pread", {}, {"model": "bert"}, "share a checksum. Set dataset.format to tokens"),
        ("pread", {"dataset.format": "npz"}, {}, "interleaves"),
    ],
)
def test_what_cannot_work_is_refused(access, parameters, options, said):
    with pytest.raises(InputError, match=said):
        resolve(access, parameters, **options)


@pytest.mark.parametrize("model", ["unet3d", "resnet50", "retinanet", "flux", "dlrm", "cosmoflow"])
def test_a_trial_keeps_samples_that_can_be_read_alone(model):
    spec = resolve("pread", model=model)
    least_bytes = min(64 * KIB, spec.parameters["sizing.record_bytes"])
    assert spec.parameters["dataset.record_length_bytes"] >= least_bytes


def test_a_trial_reads_a_small_part_of_its_dataset(tmp_path):
    model = tmp_path / "tokens.yaml"
    model.write_text(
        "dataset: {format: tokens, record_length_bytes: 32772, num_samples_per_file: 100000}\n"
        "reader: {batch_size: 2}\ntrain: {computation_time: 2}\n"
    )
    alone = [resolve(access, model=str(model)) for access in ("stream", "pread", "mmap")]
    for spec in (*alone[1:], *(swept := TRAINING.align(alone))):
        trial = spec.settings(TrainingSettings)
        assert (trial.record_bytes, steps_per_epoch(trial, 2, trial.files)) == (32772, 4)
        assert trial.files * trial.samples_per_file == 256 * 16
    assert len({shape_of(spec) for spec in swept}) == 1


@pytest.fixture(scope="module")
def real(training_results):
    return read_results([training_results]).runs


@pytest.mark.parametrize(
    ("parameters", "verdict"),
    [
        ({"reader.access": "pread"}, "INVALID"),
        ({"dataset.format": "npy"}, "OPEN"),
    ],
)
def test_it_departs_from_an_official_preset(real, parameters, verdict):
    result = result_of(*at_full_size(real, parameters=parameters))
    assert result.verdict == verdict
    assert finding_of(result, "parameters").message.endswith(*parameters)


@pytest.mark.parametrize(
    ("dataset_gib", "fetched_gib", "warns"), [(8, 4, True), (8, 1, False), (100, 50, False)]
)
def test_a_cache_that_hides_the_waste_draws_a_warning(real, dataset_gib, fetched_gib, warns):
    runs = at_full_size(real, parameters=TOKENS | {"reader.access": "mmap"})
    cache = replace(real[1].windows("epoch")[0].cache, device_read_bytes=fetched_gib * GIB)
    facts = {"dataset_bytes": dataset_gib * GIB, "samples_per_file": 100_000}
    result = result_of(*(with_facts(with_epochs(run, cache=cache), **facts) for run in runs))
    assert any(finding.rule == "cache-hides-waste" for finding in result.findings) == warns


def needing(loader, module):
    skip = pytest.mark.skipif(not find_spec(module), reason=f"needs storebench[{loader}]")
    return pytest.param(loader, marks=[skip, pytest.mark.extended])


@pytest.mark.parametrize("loader", ["builtin", needing("pytorch", "torch")])
def test_a_mapped_run_is_cold_in_every_epoch_and_shows_its_waste(product, loader):
    parameters = SHORT_RUN | {"reader.access": "mmap", "reader.data_loader": loader}
    named = (f"--sb-param={key}={value}" for key, value in parameters.items())
    done = product.suite("training", "--sb-model=resnet50", "--sb-ranks=2", *named)
    assert done.returncode == 0, done.output
    result = result_of(*read_results([product.results]).runs)
    epochs, figures = result.attempt.windows("epoch"), result.attempt.metrics
    assert [(epoch.read_bytes, epoch.verified_bytes) for epoch in epochs] == [(12 * 32772,) * 2] * 2
    assert figures["used_gib"] * GIB == 12 * 32772
    if result.attempt.lead.storage.filesystem in ("ext4", "xfs"):
        assert [(e.cache.state, e.cache.resident_bytes) for e in epochs] == [("cold", 0)] * 2
        fetched_bytes = sum(epoch.cache.device_read_bytes for epoch in epochs) / 2
        assert figures["read_amplification"] == pytest.approx(fetched_bytes / (12 * 32772))
        assert "Read amplification" in done.output
