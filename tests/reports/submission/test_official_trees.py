"""`validate` on trees as mlpstorage and its submitters leave them."""

import json
import shutil

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from json_damage import GONE, changed, load, places
from official_runs import split_run, training_set, training_step
from storebench.cli.main import main
from storebench.errors import InputError
from storebench.reports.submission.validation import validate
from storebench.rules.submission.description import read_description

HOME, YAML = "closed/Lab", "closed/Lab/systems/box.yaml"
SYSTEM = f"{HOME}/results/box"
WRITE = f"{SYSTEM}/checkpointing/llama3-8b/20250301_120000"
UNET = f"{SYSTEM}/training/unet3d"
SUT, SHARING = "system_under_test", ("System", "shared_capabilities")
CAPACITY = (SUT, "solution", "usable_capacity_tib")
SECRET = (SUT, "clients", 0, "environment", 0, "value")
NODE = """{friendly_description: a host, quantity: 1, operating_system: {name: Linux, version: '6'},
    networking: [{unit_count: 1, type: ethernet, state: up, speed: 100, traffic: [data]}],
    environment: [{name: AWS_SECRET_ACCESS_KEY, value: REDACTED}],
    chassis: {model_name: m, cpu_model: c, cpu_qty: 1, cpu_cores: 64, memory_capacity: 256,
      rack_units: 2, power: {min_psus_active: 1, psus_configured: [
        {unit_count: 2, inlet_voltage: 230, nameplate_power_watts: 900, efficiency: Gold}]}}}"""
DESCRIPTIONS = {
    "3.0": f"""
system_under_test:
  solution:
    submission_name: box
    friendly_description: a box
    architecture: {{storage_location: remote, benchmark_API: file, product_API: file,
      client_footprint: open_source, client_installation: in_box}}
    capabilities: {{multi_host: true, simultaneous_write: true, simultaneous_read: true,
      remap_time_in_seconds: 0}}
    usable_capacity_tib: 55.9
    int_client_store_tib: 1.5
    availability: available
  deployment: onprem
  total_rack_units: 2
  product_nodes: [{NODE}]
  clients: [{NODE}]
""",
    "2.0": """
System:
  name: box
  description: a box
  shared_capabilities:
    {multi_host_support: true, simultaneous_write_support: true, simultaneous_read_support: true}
Nodes: {client: {quantity: 1}}
""",
}


def tree(root, edition):
    system = root / SYSTEM
    training_step(system, edition, "datagen")
    if edition == "3.0":
        training_step(system, edition, "datasize", -900)
    for folder in (*split_run(system, edition), *training_set(system, edition)):
        (folder.parent / "results.json").write_text("[]")
        (folder / "0_output.json").write_text("PRUNED BY STAFF\n")
        if not (folder / "0_per_epoch_stats.json").exists():
            (folder / "0_per_epoch_stats.json").write_text("{}")
    for path in system.rglob("*_metadata.json"):
        stem = load(path)["benchmark_type"]
        step = "datagen" if "datagen" in path.parts else "run"
        for name in ("dlio.log", f"{stem}_{step}.stdout.log", f"{stem}_{step}.stderr.log"):
            (path.parent / name).touch()
    put(YAML, DESCRIPTIONS[edition])(root)
    put(f"{HOME}/systems/box.pdf", "%PDF-")(root)
    return root


def put(name, text=""):
    def change(root):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

    return change


def move(name, to):
    return lambda root: (root / name).rename(root / to)


def drop(name):
    return lambda root: (shutil.rmtree if (root / name).is_dir() else type(root).unlink)(
        root / name
    )


def describe(place, value=GONE):
    def change(root):
        with changed(root / YAML, place, value):
            content = load(root / YAML)
        (root / YAML).write_text(yaml.safe_dump(content))

    return change


def generated_last(root):
    drop(f"{UNET}/datagen")(root)
    folder = training_step(root / SYSTEM, "3.0", "datagen", 9000)
    for name in ("dlio.log", "training_datagen.stdout.log", "training_datagen.stderr.log"):
        (folder / name).touch()


KV_RUN = f"{SYSTEM}/kv_cache/llama3.1-8b/run/20250301_130000"
CASES = {
    "as the tool leaves it": ("3.0", put(".gitignore"), ""),
    "as 2.0 asked": ("2.0", put(f"{HOME}/code/README.md"), ""),
    "rolled-up table": ("3.0", put(f"{HOME}/results.csv"), ""),
    "empty code pool": ("3.0", put("Lab/.mlps-image-pool"), ""),
    "root file": ("3.0", put("Review.md"), "WARN root-entries"),
    "division file": ("3.0", put("closed/results.csv"), "WARN root-entries"),
    "root folder": ("3.0", put("notes/a.md"), "FAIL root-entries"),
    "old code folder": ("3.0", put(f"{HOME}/code/a.py"), "WARN organization-folder"),
    "stray folder": ("3.0", put(f"{HOME}/notes/a.md"), "FAIL organization-folder"),
    "spare PDF": ("3.0", put(f"{HOME}/systems/more.pdf", "%PDF-"), "WARN system-files"),
    "spare YAML": ("3.0", put(f"{HOME}/systems/more.yaml"), "FAIL system-files"),
    "shared PDF": (
        "2.0",
        move(f"{HOME}/systems/box.pdf", f"{HOME}/systems/all.pdf"),
        "WARN system-files",
    ),
    "no PDF": ("2.0", drop(f"{HOME}/systems/box.pdf"), "FAIL system-files"),
    "no datasize": ("3.0", drop(f"{UNET}/datasize"), "WARN known-folders"),
    "no datagen": ("3.0", drop(f"{UNET}/datagen"), "FAIL known-folders"),
    "no datagen in 2.0": ("2.0", drop(f"{UNET}/datagen"), "FAIL known-folders"),
    "late datagen": ("3.0", generated_last, "WARN verdict"),
    "suffix": ("3.0", move(WRITE, f"{WRITE}_write"), "FAIL stamps"),
    "suffix in 2.0": ("2.0", move(WRITE, f"{WRITE}_write"), "WARN stamps"),
    "no table": ("3.0", drop(f"{UNET}/run/results.json"), "FAIL results-files"),
    "no table in 2.0": ("2.0", drop(f"{UNET}/run/results.json"), "WARN results-files"),
    "no log in 2.0": ("2.0", drop(f"{WRITE}/dlio.log"), "WARN run-files"),
    "KV cache with logs alone": ("3.0", put(f"{KV_RUN}/a.stdout.log"), "WARN records"),
    "small capacity": ("3.0", describe(CAPACITY, 0.9), "FAIL description"),
    "no storage nodes": ("3.0", describe((SUT, "product_nodes")), "WARN description"),
    "enclosure": (
        "3.0",
        describe((SUT, "product_nodes", 0, "chassis", "cpu_model"), None),
        "WARN description",
    ),
    "client with no CPU": (
        "3.0",
        describe((SUT, "clients", 0, "chassis", "cpu_model"), None),
        "FAIL description",
    ),
    "loose 2.0": ("2.0", describe(("Nodes", "client", "quantity"), "N/A"), "WARN description"),
    "draft 2.0": ("2.0", describe(("System", "name"), "FILL IN"), "FAIL description"),
    "undeclared 2.0": ("2.0", describe(SHARING), "WARN declarations"),
    "counted secret": ("3.0", describe(SECRET, "[SET \N{EM DASH} 40 chars]"), ""),
    "starred secret": ("3.0", describe(SECRET, "ABCD****WXYZ"), ""),
    "secret": ("3.0", describe(SECRET, "hunter2"), "FAIL credentials"),
}


@pytest.mark.parametrize("case", CASES)
def test_only_what_was_refused_is_a_violation(tmp_path, case):
    edition, change, expected = CASES[case]
    change(tree(tmp_path, edition))
    found = validate(tmp_path)
    said = {f"WARN {each.rule}" for each in found.warnings}
    said |= {f"FAIL {each.rule}" for each in found.violations}
    assert said == {expected} - {""}, found.findings
    assert [listing.result.verdict for listing in found.listings] == ["CLOSED"] * 2


def test_a_warning_is_shown_and_does_not_fail_the_command(tmp_path, capsys):
    system = tree(tmp_path, "3.0") / SYSTEM
    for path in system.glob("checkpointing/*/*/summary.json"):
        pooled = {"num_hosts": 2, "host_memory_GB": [512, 0], "host_cpu_count": [128, 0]}
        path.write_text(json.dumps(load(path) | pooled))
    assert main(["validate", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert said.startswith("WARN ranks-per-host: ")
    assert "2 results, 0 violations, 1 warning." in said


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9) | st.just(GONE),
    lambda inner: st.lists(inner.filter(lambda v: v is not GONE), max_size=2),
    max_leaves=2,
)


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    return tmp_path_factory.mktemp("described") / "box.yaml"


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(edition=st.sampled_from(list(DESCRIPTIONS)), data=st.data())
def test_any_description_is_read_or_refused(description, edition, data):
    description.write_text(DESCRIPTIONS[edition])
    place = data.draw(st.sampled_from(list(places(load(description)))))
    with changed(description, place, data.draw(VALUES)):
        try:
            said = read_description(description).faults
        except InputError as error:
            said = (str(error),)
    assert all(sentence.startswith(f"{description}:") for sentence in said)
