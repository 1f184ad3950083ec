import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from storebench.cli.main import main
from storebench.errors import InputWarning
from storebench.reports.formats import render
from storebench.reports.report import Report, build_report, report_on
from storebench.reports.runs_csv.update import system_folder, update_runs
from storebench.results.reader import read_results
from storebench.results.run import Collection

HEADER = "timestamp,system,config,nodes,devices,status,wall_time_sec,loss\n"
CLEAN = HEADER + "2026-08-21T17:12:30Z,Zoë,a/b,1,12,pass,12.739,-0.5\n"


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def aggregate(tmp_path, capsys):
    def run(*contents, options=()):
        paths = [tmp_path / f"{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return main(["aggregate", *map(str, paths), *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        f"```csv\n{CLEAN}```\n".replace("12.7", "\uff11\uff12\uff0e7"),
        CLEAN.replace(",", "\t").replace(".", ","),
        "\ufeffRuns by system\n\n" + CLEAN.replace(",", " , ").replace("pass", "PASS") + ",,\n",
        CLEAN.replace("devices", "GPUs").replace("wall_time_sec", "Wall Time (sec)"),
        CLEAN.replace("2026-08-21T17:12:30Z", "8/21/2026 5:12:30 PM"),
        CLEAN.replace("2026-08-21T17:12:30Z", "21 Aug 2026 19:12:30 +02:00"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(aggregate, saved):
    assert aggregate(saved) == (0, CLEAN, "")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (CLEAN.replace("2026-08-21T", "01/02/2026 "), "1.csv:2: timestamp '01/02/2026"),
        (CLEAN.replace("12.739,-0.5", '"12,739",'), "could mean 12739 or 12.739"),
        (CLEAN.replace("a/b", '"a/b'), "1.csv:2: The row cannot be read"),
        (HEADER + "x," * 2000, "limit of 1,000 columns"),
        ("Docked 500 ligands in 12 s on 4 nodes\n", "1.csv is unreadable"),
    ],
)
def test_what_cannot_be_read_is_named_and_the_rest_is_merged(aggregate, bad, message):
    code, out, err = aggregate(CLEAN, bad)
    assert (code, out) == (1, CLEAN)
    assert message in err


def test_a_word_for_not_measured_becomes_empty(aggregate):
    assert aggregate(CLEAN.replace("12.739", "N/A")) == (0, CLEAN.replace("12.739", ""), "")


def test_duplicates_merge_and_conflicts_name_both_lines(aggregate):
    code, out, err = aggregate(CLEAN, CLEAN.replace("loss", "mfu"), CLEAN.replace("-0.5", "7"))
    assert [(row["loss"], row["mfu"]) for row in rows(out)] == [("-0.5", "-0.5"), ("7", "")]
    assert code == 1
    assert "2.csv:2: loss is '7'" in err
    assert "0.csv:2 gives '-0.5'" in err


def test_the_legacy_file_takes_its_system_from_its_folder(aggregate, tmp_path):
    legacy = "configuration_name,samples_per_sec,iters_per_sec\nbase,10.5,2\n"
    (row,) = rows(aggregate(legacy, options=["--gpus"])[1])
    assert (row["system"], row["config"], row["gpus"]) == (tmp_path.name, "base", "")


def test_a_formula_stays_text_and_gains_one_quote_only(aggregate):
    once = aggregate(CLEAN.replace("a/b", "=1+1"))[1]
    assert once == CLEAN.replace("a/b", "'=1+1") == aggregate(once)[1]


def test_the_csv_report_has_the_figures_of_the_json(checkpoint_results, training_results):
    report = build_report([checkpoint_results, training_results])
    entries = json.loads(render(report, "json"))["results"]
    for row, entry in zip(rows(render(report, "csv")), entries, strict=True):
        assert {n: float(row[n]) if row[n] else None for n in entry["metrics"]} == entry["metrics"]


def test_each_run_has_a_row_of_its_own_figures(checkpoint_results, training_results):
    write, read = rows(next(checkpoint_results.glob("*/runs.csv")).read_text())
    assert list(write)[:7] == HEADER.split(",")[:7]
    assert (write["nodes"], write["devices"], write["status"]) == ("1", "8", "pass")
    assert (write["writes"], write["reads"], read["write_s"], read["reads"]) == ("10", "", "", "10")
    assert float(write["wall_time_sec"]) == pytest.approx(10 * float(write["write_s"]), abs=1e-5)
    datagen, *runs = rows(next(training_results.glob("*/runs.csv")).read_text())
    assert (bool(datagen["datagen_gib_per_s"]), datagen["au_percent"]) == (True, "")
    assert len({float(run["samples_per_s"]) for run in runs}) == 6


def test_what_others_added_survives_an_update(checkpoint_results, tmp_path):
    results = shutil.copytree(checkpoint_results, tmp_path / "results")
    (path,) = results.glob("*/runs.csv")
    header, first, _ = path.read_text().splitlines()
    path.write_text(f"{header},Note\n{first},mine\n,other,theirs\n")
    update_runs(build_report([results]), results)
    first, theirs, restored = rows(path.read_text())
    assert (first["Note"], theirs["config"], restored["reads"]) == ("mine", "theirs", "10")
    path.write_text("free text")
    _, kept = update_runs(build_report([results]), results)
    assert (kept.read_text(), len(rows(path.read_text()))) == ("free text", 2)


def test_a_guessed_encoding_is_named_and_never_replaces_the_file(aggregate, tmp_path):
    text = CLEAN.replace(rows(CLEAN)[0]["system"], "Север")
    saved, path = text.encode("cp1251"), tmp_path / "0.csv"
    code, out, err = aggregate(saved)
    assert (code, out) == (0, saved.decode("cp1252"))
    assert err.startswith(f"storebench: warning: {path} is not Unicode")
    code, _, err = aggregate(saved, options=("-o", str(path)))
    assert (code, path.read_bytes()) == (2, saved)
    assert f"{path} was left as it is" in err
    assert aggregate(saved, options=("-o", str(path), "--encoding", "cp1251"))[0] == 0
    assert (path.read_bytes(), (tmp_path / "0.csv.kept-1").read_bytes()) == (text.encode(), saved)


@pytest.mark.parametrize(
    ("note", "encoding", "row_count"),
    # The last letter of Москва is Windows-1252's space, and the comma in Japanese is not in it.
    [("Север", "cp1251", 2), ("Москва", "cp866", 1), ("テスト、表", "shift_jis", 1)],
)
def test_an_update_keeps_the_bytes_of_a_file_that_is_not_unicode(
    checkpoint_results, tmp_path, note, encoding, row_count
):
    results = shutil.copytree(checkpoint_results, tmp_path / "results")
    (path,) = results.glob("*/runs.csv")
    header, first, _ = path.read_text().splitlines()
    path.write_bytes(f"{header},Note\r\n{first},{note}\r\n".encode(encoding))
    with pytest.warns(InputWarning, match="--encoding") as said:
        update_runs(build_report([results]), results)
    found = rows(path.read_text(encoding))
    assert (found[0]["Note"], len(found)) == (note, row_count)
    assert ("left as it is" in str(said[-1].message)) == (row_count == 1)


def test_an_encoding_named_for_a_model_does_not_garble_the_runs(product):
    model = "model: {num_layers: 2, transformer: {vocab_size: 64, hidden_size: 64, "
    model += "ffn_hidden_size: 64, num_attention_heads: 2, num_kv_heads: 2}} # Север"
    (product.folder / "m.yaml").write_bytes(model.encode("cp1251"))
    (path := product.results / "lab/runs.csv").parent.mkdir(parents=True)
    path.write_bytes(CLEAN.encode("cp1252"))
    options = ("--sb-model=m.yaml", "--sb-ranks=1", "--sb-system=lab", "--sb-encoding=cp1251")
    done = product.suite("checkpointing", "-k", "write", "--sb-scale=0.001", *options)
    assert "not Unicode" not in done.output
    assert [row["system"] for row in rows(path.read_text("cp1252"))] == ["Zoë", "lab"]


def test_runs_that_end_at_once_all_get_a_row_and_a_failed_one_says_so(checkpoint_results, tmp_path):
    run = read_results([checkpoint_results]).runs[0]
    run = replace(run, phases=(replace(run.phases[0], status="failed"),))
    reports = [report_on(Collection((replace(run, path=f"/r/{n}"),))) for n in range(12)]
    with ThreadPoolExecutor(12) as pool:
        ((path,), *_) = pool.map(lambda report: update_runs(report, tmp_path), reports)
    assert [row["status"] for row in rows(path.read_text())] == ["fail"] * 12
    assert update_runs(Report(), tmp_path) == []


def test_a_system_never_takes_a_workloads_folder_or_leaves_the_results():
    assert system_folder("Training", ["training"]) == "Training@system"
    assert system_folder("../a b", []) == "a-b"
