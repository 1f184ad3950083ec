import json
import re
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

import edited_runs
import edited_training
from storebench.cli.main import main
from storebench.errors import InputError
from storebench.inputs.credentials import redact
from storebench.reports.submission.validation import validate
from storebench.results.inventory import CHECKSUM, KEYS, write_record
from storebench.results.reader import read_results
from storebench.rules.submission import layout
from storebench.rules.submission.description import read_description
from storebench.storage.backends import normalise_location


def save(real_runs, edited, results):
    for real, run in zip(real_runs, edited, strict=True):
        folder = results / real.path.split("storebench-results/")[1]
        shutil.copytree(real.path, folder)
        fields = msgspec.to_builtins(run)
        for path in (folder / "summary.json", *folder.glob("*_metadata.json")):
            document = json.loads(path.read_text())
            del document[KEYS], document[CHECKSUM]
            write_record(path, {k: fields.get(k, v) for k, v in document.items()})


def fill(path):
    text = re.sub(r"FILL IN \(a whole number.*", "2", path.read_text())
    text = re.sub(r"FILL IN \(onprem.*", "cloud", text)
    text = re.sub(r"FILL IN \(remote.*", "local", text)
    text = re.sub(r"FILL IN \((\w+).*", r"\1", text)
    path.write_text(text.replace("FILL IN", "some"))


def cli(*words):
    return main(list(map(str, words)))


def package(*more, results="results"):
    return cli("package", results, "--system=s.yaml", "--organization=My Lab", "-o", "out", *more)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def system(request, tmp_path, monkeypatch, checkpoint_results, training_results):
    """A filled-in description, beside CLOSED results of both workloads."""
    monkeypatch.chdir(tmp_path)
    edition = getattr(request, "param", "3.0")
    for real, edits, more in (
        (checkpoint_results, edited_runs, {}),
        (training_results, edited_training, {"memory_gib": 512}),
    ):
        runs = read_results([real]).runs
        save(runs, edits.at_full_size(runs, edition=edition, **more), Path("results"))
    assert cli("system", "results", "--edition", edition, "-o", "s.yaml") == 0
    fill(Path("s.yaml"))
    return Path("s.yaml")


@pytest.mark.parametrize("system", ["3.0", "2.0"], indirect=True)
def test_a_package_of_closed_results_validates(system):
    before = contents("results")
    assert package() == 0
    assert cli("validate", "out", "--submitters=My-Lab", "--csv=s.csv") == 0
    found = [(e.division, e.result.verdict) for e in validate(Path("out")).listings]
    assert found == [("closed", "CLOSED")] * 2
    assert ",training,unet3d,CLOSED,au_percent," in Path("s.csv").read_text()
    assert contents("results") == before
    assert package() == 2
    assert cli("system", "-o", system) == 2


def test_a_description_is_converted_only_from_a_known_encoding(system):
    text = f"# Север\n{system.read_text()}"
    system.write_bytes(text.encode("cp1251"))
    for options, encoding in (((), "cp1251"), (("--encoding=cp1251",), "utf-8")):
        assert package(*options) == 0
        (copy,) = Path("out").glob("closed/*/systems/*.yaml")
        assert copy.read_bytes() == text.encode(encoding)
        shutil.rmtree("out")


def test_every_violation_is_reported(system):
    package()
    home = Path("out/closed/My-Lab")
    (model,) = home.glob("results/*/checkpointing/*")
    for stray in ("out/Open", home / "extra", model.parent.parent / "other", model / "first"):
        Path(stray).mkdir()
    (model / "results.json").unlink()
    next(home.glob("systems/*.pdf")).write_text("no")
    described = next(home.glob("systems/*.yaml"))
    described.write_text(re.sub(r"(in_seconds:) .*", r"\1 100", described.read_text()))
    metadata = next(model.glob("*/*_metadata.json"))
    metadata.write_text(metadata.read_text().replace("Linux", "Other"))
    violations = validate(Path("out")).violations
    rules = (layout.root_entries, *layout.ORGANIZATION_RULES, *layout.SYSTEM_RULES)
    expected = {rule.__name__.replace("_", "-") for rule in rules}
    assert {v.rule for v in violations} == expected | {"description", "declarations", "verdict"}
    assert any("remap-time" in v.message for v in violations)
    assert cli("validate", "out") == 1
    page = (Path(__file__).parents[3] / "docs/reference/rules.md").read_text()
    assert all(f"| `{v.rule}` |" in page.partition("## Submission")[2] for v in violations)


def test_trials_go_only_into_a_practice_package(system, checkpoint_results, capsys):
    assert package(results=checkpoint_results) == 2
    assert "it is TRIAL" in capsys.readouterr().err
    assert not Path("out").exists()
    assert package("--practice", results=checkpoint_results) == 0
    assert [path.name for path in Path("out").iterdir()] == ["practice"]
    assert cli("validate", "out") == 1


def test_a_practice_package_takes_every_workload_and_a_fresh_draft(
    product, checkpoint_results, monkeypatch, capsys
):
    shutil.copytree(checkpoint_results, product.results)
    done = product.suite("replay", "--sb-model=nlp", "--sb-ranks=1", "--sb-param=replay.speed=0")
    assert done.returncode == 0, done.output
    monkeypatch.chdir(product.folder)
    assert cli("system", product.results, "-o", "s.yaml") == 0
    assert package("--practice", results=product.results) == 0
    said = capsys.readouterr().out
    assert "2 results, 0 violations" in said
    assert "Left out" not in said
    assert {path.name for path in Path().glob("out/practice/*/results/*/*")} == {
        "checkpointing",
        "replay",
    }


@pytest.mark.extended
def test_the_cover_opens(system):
    if not shutil.which("pdftotext"):
        pytest.skip("needs poppler")
    package()
    done = subprocess.run(["pdftotext", next(Path("out").rglob("*.pdf")), "-"], capture_output=True)
    assert b"Submitter: My Lab" in done.stdout
    assert not done.stderr


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("cloud", "onprem", "line: clients[0].chassis needs power"),
        ("location: local", "location: remote", "needs networking"),
        ("open_source", "n/a", "line: solution.architecture.client_footprint and"),
        ("cloud", "onprem\n  total_rack_units: 3", "total_rack_units must be 0"),
        ("cloud", "cloud\n  product_switches: [{unit_count: 1}]", "with local storage"),
        ("quantity: 1", "quantity: 1\n    networking: [{state: up}]", "so it needs speed"),
        (
            "cpu_qty: 2",
            "power: {min_psus_active: 3, psus_configured: [{unit_count: 2}]}",
            "exceeds the 2 installed",
        ),
        ("cpu_qty", "cpu_qt", "Did you mean cpu_qty?"),
        ("cpu_qty: 2", "cpu_qty: FILL IN", "is still to be filled in"),
        ("cpu_qty: 2", "cpu_qty: 2\n      rack_units: 1", "not allowed in the cloud"),
    ],
)
def test_a_description_fault_names_its_line(tmp_path, old, new, fault):
    system = tmp_path / "s.yaml"
    cli("system", "-o", system)
    fill(system)
    system.write_text(system.read_text().replace(old, new))
    lines = system.read_text().split("\n")
    place, _, words = fault.rpartition(": ")
    (found,) = (f for f in read_description(system).faults if words in f)
    if place:
        assert re.search("chassis:|client_footprint:", lines[int(found.split(":")[1]) - 1])


def test_credentials_stay_out_of_a_package(system, capsys):
    next(Path("results").rglob("*.stderr.log")).write_text("AWS_SECRET_ACCESS_KEY=hunter2\n")
    clean = system.read_text()
    system.write_text(clean + "    environment:\n    - {name: API_TOKEN, value: hunter2}\n")
    assert package() == 2
    system.write_text(clean)
    assert package() == 0
    assert b"hunter2" not in b"".join(contents("out").values())
    assert "hunter2" not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    "url", ["s3://me:hunter2@b/x", "null://me:a/hunter2@b", "null://b?X-Amz-Signature=hunter2"]
)
def test_a_url_with_a_credential_is_refused_unseen(url):
    with pytest.raises(InputError, match="credential") as error:
        normalise_location(url)
    assert "hunter2" not in str(error.value) + redact(url)


def test_redaction_keeps_json_and_harmless_text():
    harmless = {"bytes_per_token": "4", "token": None, "url": "s3://host:9000/a@b"}
    secret = {"password": 'a "b" c', "command": "x --secret-key abc token=abc"}
    masked = {"password": "REDACTED", "command": "x --secret-key REDACTED token=REDACTED"}
    assert json.loads(redact(json.dumps(harmless | secret))) == harmless | masked


def test_a_secret_parameter_reaches_no_file_or_message(product):
    done = product.suite("checkpointing", env={"STOREBENCH_PARAM": "s3.secret_key=hunter2"})
    assert "credential" in done.output
    assert b"hunter2" not in done.output.encode() + b"".join(contents(product.folder).values())
