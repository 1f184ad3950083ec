import json
import re

import pytest

from schemas import check_document
from storebench.cli.main import main
from storebench.reports.report import build_report

GIB = 1 << 30
UNET = "--model unet3d --accelerator h100 --accelerators 8"
LLAMA = "--model llama3-405b --mtbf 11135 --restart 10m"


@pytest.fixture
def size(capsys, tmp_path, monkeypatch):
    """Checks the text of each answer too, and gives its JSON."""
    monkeypatch.chdir(tmp_path)

    def answer(words):
        assert main(["size", *words.split()]) == 0
        answer.text = capsys.readouterr().out
        assert all(len(line) <= 80 or "/tmp" in line for line in answer.text.splitlines())
        assert not re.search(r"\de[+-]\d|\b(nan|inf|None)\b", answer.text)
        assert main(["size", *words.split(), "--format=json"]) == 0
        document = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
        check_document(document)
        return document

    return answer


@pytest.mark.parametrize(
    ("case", "gib_per_s", "opens_per_s", "dataset_bytes"),
    [
        ("--model UNet-3D --accelerator H100", 2.958908, 21.6718, 4_104_817_584_000),
        ("--model resnet50 --accelerator h100", 0.190688, 1.4274, 2_748_879_322_431),
        ("--model retinanet --accelerator b200", 0.151812, 504.7319, 2_748_779_069_745),
    ],
)
def test_a_training_model_needs_bytes_opens_and_room(
    size, case, gib_per_s, opens_per_s, dataset_bytes, tmp_path
):
    answer = size(f"{case} --accelerators 8 --client-memory 512GiB")
    assert answer["schema"] == "storebench-size/1"
    assert answer["read_gib_per_s"] == pytest.approx(8 * gib_per_s, rel=1e-5)
    assert answer["opens_per_s"] == pytest.approx(8 * opens_per_s, rel=1e-4)
    assert answer["capacity_gib"] == dataset_bytes / GIB
    assert answer["capacity"]["dataset_source"] == "benchmark minimum"
    assert answer["goodput"] is answer["checkpoint_interval_s"] is answer["measured"] is None
    assert not list(tmp_path.iterdir())


def test_this_hosts_memory_does_not_size_the_dataset(size):
    answer = size("--model retinanet --accelerators 1")
    assert answer["capacity_gib"] == 500 * 24 * 322_957 / GIB
    assert "client memory is not known" in answer["arithmetic"]["Dataset"]


def test_the_users_dataset_checkpoints_and_headroom_make_the_capacity(size):
    answer = size(f"{UNET} --dataset-size 1.5PiB --checkpoints-kept 3 --headroom 20%")
    assert answer["capacity_gib"] == pytest.approx(1.2 * (1.5 * 2**20 + 4 * 499_153_191 / GIB))
    assert answer["capacity"]["dataset_source"] == "given"


def test_model_and_accelerator_files_and_parameters_are_used(size, tmp_path):
    (tmp_path / "tiles.yaml").write_text(
        "dataset: {format: npz, record_length_bytes: 1024, num_files_train: 2048}"
    )
    (tmp_path / "chip.yaml").write_text(
        "memory_gb: 16\nmodels: {tiles: {batch_size: 4, computation_time: 0.5}}"
    )
    words = "--model tiles.yaml --accelerator chip.yaml --accelerators 3"
    answer = size(f"{words} --param reader.batch_size=8")
    assert (answer["opens_per_s"], answer["read_gib_per_s"]) == (48, 48 * 1024 / GIB)
    assert (answer["capacity_gib"], answer["capacity"]["dataset_source"]) == (2 / 1024, "model")
    assert "48.00 KiB/s" in size.text


def test_a_file_with_a_transformers_shape_is_a_checkpointing_model(size, tmp_path):
    (tmp_path / "small.yaml").write_text(
        "model:\n  num_layers: 2\n  transformer: {vocab_size: 8, hidden_size: 8,\n"
        "    ffn_hidden_size: 8, num_attention_heads: 1, num_kv_heads: 1}"
    )
    answer = size("--model small.yaml --checkpoints-kept 0")
    parameters = 2 * 64 + 8 + 2 * (16 + 7 * 64)
    assert answer["capacity_gib"] * GIB == 2 * parameters + 12 * (parameters + 40)


def test_no_compute_time_leaves_the_rates_unknown(size):
    answer = size(f"{UNET} --param train.computation_time=0")
    assert answer["read_gib_per_s"] is answer["opens_per_s"] is None


def test_a_checkpointing_model_gets_its_interval_goodput_and_write_rate(size):
    answer = size(f"{LLAMA} --save-time 60")
    assert answer["checkpoint_interval_s"] == pytest.approx(1116.287, abs=1e-3)
    assert answer["goodput"] == pytest.approx(0.8525501, abs=1e-6)
    assert answer["write_gib_per_s"] == pytest.approx(364.9, abs=0.05)
    assert answer["capacity_gib"] == pytest.approx(3 * 5292.25, abs=0.01)
    assert answer["lost_accelerator_hours_per_month"] == pytest.approx(512 * 730 * 0.1474499)
    assert answer["read_gib_per_s"] is answer["accelerator"] is None


def test_a_fixed_interval_is_kept(size):
    answer = size(f"{LLAMA} --save-time 1min --interval 1h")
    assert answer["checkpoint_interval_s"] == 3600
    assert answer["goodput"] == pytest.approx(0.787212, abs=1e-6)
    assert answer["write_gib_per_s"] is None
    assert "No storage gives a goodput of 90%" in size.text


def test_zero_is_a_restart_and_a_save_time(size):
    answer = size("--model llama3-8b --restart 0 --save-time 0s")
    assert (answer["goodput"], answer["failures"]["restart_s"]) == (1, 0)


@pytest.mark.parametrize("count", [1, 1000, 16_384, 10_000_000])
def test_any_count_is_sized_with_the_whole_checkpoint_and_public_failure_rates(size, count):
    answer = size(f"--model Llama-405B --accelerators {count}")
    failures = answer["failures"]
    assert answer["capacity"]["checkpoint_gib"] == pytest.approx(5292.25, abs=0.01)
    assert failures["mtbf_s"] == pytest.approx(11_135 * 16_384 / count, rel=1e-4)
    hours = [count * seconds / 3600 for seconds in failures["mtbf_range_s"]]
    assert hours == pytest.approx([29_538, 82_051], abs=1)
    assert "2407.21783" in failures["mtbf_source"]
    assert answer["goodput"] is answer["checkpoint_interval_s"] is None


@pytest.mark.parametrize("mtbf", ["1ms", "36500d"])
@pytest.mark.parametrize("other", ["0", "1ms", "36500d"])
def test_extreme_times_give_finite_figures(size, mtbf, other):
    answer = size(f"--model llama3-8b --mtbf {mtbf} --restart {other} --save-time {other}")
    assert 0 <= answer["goodput"] <= 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (f"{LLAMA} --goodput 95%", "the ceiling is 0.947542"),
        (f"{LLAMA} --goodput 90", "needs its % sign"),
        (f"{LLAMA} --goodput 1 --restart 0", "No storage gives a goodput of 100%"),
        (f"{LLAMA} --save-time nan", "--save-time must be 0 or a time"),
        (f"{LLAMA} --mtbf 0", "--mtbf must be a time"),
        (f"{LLAMA} --restart=-5", "--restart must be"),
        (f"{LLAMA} --interval 1e99", "--interval must be"),
        (f"{LLAMA} --client-memory 1TiB", "is for a training model"),
        (f"{LLAMA} --accelerator h1000", "--accelerator: Unknown accelerator"),
        (f"{UNET} --mtbf 3h", "is for a checkpointing model"),
        (f"{UNET} --accelerators 0", "--accelerators must be a whole number"),
        (f"{UNET} --client-memory 512", "such as 512GiB"),
        (f"{UNET} --param reader.batch_size", "--param must be KEY=VALUE"),
        (f"{UNET} --param reader.bach_size=2", "Did you mean reader.batch_size?"),
        (f"{UNET} --system a", "none were given"),
        (f"{UNET} --results absent", "absent does not exist"),
        (f"{UNET} --results .", "it holds no results. Make one with: pytest"),
        ("--model unet3d", "how many --accelerators"),
        ("--model flux --accelerator h100 --accelerators 1", "Use --accelerator=b200"),
        ("--model flux --accelerators 1 --checkpoints-kept 1", "has no checkpoint size"),
        ("--model lama3-70b", "Did you mean llama3-70b?"),
        ("--model absent.yaml", "absent.yaml"),
    ],
)
def test_bad_input_is_refused_with_its_cause(words, said, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["size", *words.split()]) == 2
    shown = capsys.readouterr()
    assert said in shown.err
    assert not shown.out


def test_a_real_training_trial_is_flagged_and_shows_no_count(size, training_results):
    answer = size(f"{UNET} --results {training_results}")
    measured = answer["measured"]
    assert {"trial", "other-settings"} <= {warning["kind"] for warning in answer["warnings"]}
    assert measured["accelerators_fed"] in (None, 0)
    assert measured["client_hosts"] is None
    assert measured["beyond_measured_range"]
    assert len(measured["paths"]) == 5
    assert "--sb-ranks=8 --sb-scale=1" in measured["next_run"]
    assert size.text.index("TRIAL") < size.text.index("Read rate")


def test_a_real_checkpoint_trial_times_the_whole_checkpoint(size, checkpoint_results):
    (result,) = build_report([checkpoint_results]).results
    answer = size(f"--model llama3-8b --results {checkpoint_results}")
    whole_s = 104.70452 / result.metrics["write_gib_per_s"]
    assert answer["save_time_s"] == pytest.approx(whole_s)
    assert answer["warnings"][0]["kind"] == "trial"
    assert "NOT MEASURED" in size.text


def test_pretraining_needs_random_reads_and_saves_that_end_in_time(size):
    answer = size("--model llama3-pretrain --accelerators 8 --dataset-size 1TiB")
    checkpoint_gib = size("--model llama3-8b")["capacity"]["checkpoint_gib"]
    assert answer["read_gib_per_s"] * GIB / 8 == pytest.approx(26_668, rel=2e-3)
    assert (answer["opens_per_s"], answer["random_reads_per_s"]) == (None, pytest.approx(16 / 2.46))
    assert answer["checkpoint_interval_s"] == pytest.approx(1230)
    assert answer["write_gib_per_s"] == pytest.approx(checkpoint_gib / 1230)
    assert answer["capacity_gib"] == pytest.approx(1024 + 11 * checkpoint_gib)


@pytest.mark.parametrize(("floor", "allowed_s"), [(0.9, 1230 / 9), (0.5, 1230), (1, None)])
def test_a_blocking_save_must_leave_the_floor(size, floor, allowed_s):
    words = "--model llama3-pretrain --accelerators 8 --param checkpoint.async=false"
    answer = size(f"{words} --param metric.au={floor} --checkpoints-kept 1")
    size_gib = answer["capacity"]["checkpoint_gib"]
    assert answer["write_gib_per_s"] == (allowed_s and pytest.approx(size_gib / allowed_s))
    assert answer["capacity"]["checkpoints_kept"] == 1
