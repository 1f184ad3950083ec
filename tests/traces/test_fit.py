from collections import defaultdict

import pytest
import yaml

from product import CHECKOUT, SHARED, Product
from storebench.errors import InputError
from storebench.traces.events import Event, Notes
from storebench.traces.fit import find_job
from storebench.traces.sources import open_traces
from storebench.workloads.training.fitted import fitted_yaml

MS = 1_000_000


def fit(events, batch=None):
    return yaml.safe_load(fitted_yaml(find_job(events), "job", batch))


def events_of(*paths):
    return list(open_traces(paths, Notes()))


def sharded_job(marked):
    """Three epochs over 4 shards. A step reads an eighth of one, then computes for 100 ms."""
    for step in range(96):
        start, path = step * 101 * MS, f"/data/{step // 8 % 4}.bin"
        yield Event(start, MS, 1, 1, "read", path, step % 8 << 16, 1 << 16)
        if marked:
            yield Event(start + MS, 100 * MS, 1, 1, "compute")
        yield Event(start + 2 * MS, 0, 1, 1, "write", "/out/train.log", 0, 1 << 20)
        if step % 32 == 31:
            yield Event(start + 3 * MS, 0, 1, 1, "write", "/out/last.pt", 0, 5000)


def test_a_known_batch_size_settles_the_samples_per_file():
    model = fit(sharded_job(marked=True), batch=16)
    assert model["dataset"]["num_samples_per_file"] == 128
    assert model["dataset"]["record_length_bytes"] == pytest.approx(4096, rel=0.04)
    assert model["reader"]["transfer_size"] == 1 << 16
    assert model["reader"]["file_shuffle"] == "off"
    assert model["train"] == {"epochs": 3, "computation_time": 0.1}


@pytest.mark.parametrize(("batch", "is_guess"), [(None, True), (8, False)])
def test_a_batch_size_that_the_trace_does_not_show_is_called_a_guess(batch, is_guess):
    reads = [Event(n * MS, 9, 1, 1, "read", f"/data/{n}.jpg", 0, 1 << 16) for n in range(64)]
    lines = fitted_yaml(find_job(reads), "job", batch).splitlines()
    assert ("a guess" in next(line for line in lines if "batch_size:" in line)) == is_guess


@pytest.mark.parametrize("marked", [True, False])
def test_a_rewritten_checkpoint_counts_each_time_and_logs_never(marked):
    model = fit(sharded_job(marked))
    assert model["model"]["model_size_bytes"] == 5000
    assert model["checkpoint"] == {"checkpoint_after_epoch": 1, "epochs_between_checkpoints": 1}


@pytest.mark.parametrize("marked", [True, False])
def test_think_time_from_gaps_is_called_approximate(marked):
    assert ("approximate" in fitted_yaml(find_job(sharded_job(marked)), "job")) != marked


def test_small_reads_before_a_large_one_become_header_reads():
    calls = [(0, 512), (512, 512), (1024, 512), (1536, 1 << 22)]
    reads = [(f"/data/{file:02}.h5", *call) for file in range(20) for call in calls]
    reader = fit(Event(n * MS, 1, 1, 1, "read", *read) for n, read in enumerate(reads))["reader"]
    assert reader["header_reads"] == 3
    assert reader["transfer_size"] >= 1 << 22


def test_a_trace_with_no_dataset_reads_is_refused():
    write = Event(0, 1, 1, 1, "write", "/out/model.pt", 0, 100)
    with pytest.raises(InputError, match="no reads at all"):
        fit([write])
    code = Event(2, 1, 1, 1, "read", "/src/train.py", 0, 50)
    with pytest.raises(InputError, match="100 bytes of the job's own output, and 50 bytes of code"):
        fit([write, write._replace(operation="read"), code])


def test_a_public_unet3d_trace_gives_its_settings():
    folder = SHARED / "traces" / "dftracer-unet3d-hdf5"
    if not folder.exists():
        pytest.skip(f"{folder} is absent")
    model = fit(events_of(folder))
    assert (model["dataset"]["num_files_train"], model["reader"]["batch_size"]) == (160, 4)
    assert model["train"] == {"epochs": 5, "computation_time": pytest.approx(1.36, rel=0.01)}


def traced_run(product, model, ranks):
    done = product.suite(
        "training", f"--sb-model={model}", f"--sb-ranks={ranks}", "--sb-scale=1", "--sb-save-trace"
    )
    assert done.returncode == 0, done.output
    return [path for path in product.results.rglob("*.sbtrace") if "datagen" not in path.parts]


def figures(events):
    """Counted without the fit. Think time is the compute, or else the readers' gaps."""
    reads = [e for e in events if e.operation == "read" and e.size_bytes]
    size_bytes = sum(e.size_bytes for e in reads)
    think_ns = sum(e.duration_ns for e in events if e.operation == "compute")
    if not think_ns:
        last_ns, gaps_ns = {}, defaultdict(int)
        for e in reads:
            gaps_ns[e.process, e.thread] += e.start_ns - last_ns.get(e[2:4], e.start_ns)
            last_ns[e[2:4]] = e.start_ns + e.duration_ns
        think_ns = sum(gaps_ns.values()) / 2  # The example programs have two workers.
    return {
        "bytes read": size_bytes,
        "bytes written": sum(e.size_bytes for e in events if e.operation == "write"),
        "mean request": size_bytes / len(reads),
        "request by bytes": sum(e.size_bytes**2 for e in reads) / size_bytes,
        "think time": think_ns,
    }


@pytest.mark.extended
@pytest.mark.parametrize("name", ["vision", "nlp", "recommender"])
def test_a_real_run_of_the_model_matches_its_shipped_trace(name, product):
    source = CHECKOUT / "suites" / "replay" / "traces" / f"{name}.sbtrace"
    done = product.cli("trace", "fit", source, "-o", "job.yaml")
    assert done.returncode == 0, done.output
    ran, traced = (
        figures(events_of(*traced_run(product, "job.yaml", 1))),
        figures(events_of(source)),
    )
    # The traced gaps include the calls between reads, and strace's time on both workers.
    tracer_ns = (
        1e9 * find_job(open_traces([source], notes := Notes()), notes).data.idle.tracer_s / 2
    )
    assert 0.8 < (ran.pop("think time") + tracer_ns) / traced.pop("think time") < 1.05
    assert ran == pytest.approx(traced, rel=0.1)


@pytest.mark.extended
def test_the_settings_of_a_training_run_are_recovered(tmp_path):
    product = Product(tmp_path)
    known = {
        "dataset": {"format": "npz", "num_files_train": 48, "record_length_bytes": 1_000_000},
        "reader": {
            "batch_size": 4, "read_threads": 3, "transfer_size": 1 << 18, "file_shuffle": "seed",
        },
        "train": {"epochs": 3, "computation_time": pytest.approx(0.03, rel=0.1)},
    }  # fmt: skip
    product.write(
        "known.yaml", yaml.dump(known | {"train": {"epochs": 3, "computation_time": 0.03}})
    )
    done = product.cli("trace", "fit", *traced_run(product, "known.yaml", 2))
    assert "--sb-ranks=2" in done.stdout, done.output
    model = yaml.safe_load(done.stdout)
    assert {s: {key: model[s][key] for key in keys} for s, keys in known.items()} == known
    assert "workflow" not in model
