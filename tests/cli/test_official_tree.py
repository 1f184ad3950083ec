"""Every command of mlpstorage 2.0 and 3.0 works, or names a command of ours that does."""

import shlex
import subprocess

import pytest

from storebench.cli.main import main
from storebench.workloads.inference.definition import WORKLOAD as INFERENCE

MODES = ("closed", "open", "whatif")
KV_MODELS = ("tiny-1b", "mistral-7b", "llama2-7b", "llama3.1-8b", "llama3.1-70b-instruct")
JOBS = {
    "training datasize": "-g h100 -ma 1 -cm 1 -s a",
    "training datagen": "-np 1 -dd D",
    "training run": "-g h100 -na 1 -cm 1 -dd D",
    "training configview": "-na 1",
    "checkpointing datasize": "-np 8 -cm 1",
    "checkpointing run": "-np 8 -cf D",
    "checkpointing configview": "-np 8",
    "vectordb datasize": "",
    "vectordb datagen": "--storage-root D",
    "vectordb run": "--storage-root D --mode timed",
    "vectordb run-search": "--storage-root D",
}
MODELS = {"training": "unet3d", "checkpointing": "llama3-8b", "vectordb": "DISKANN"}
LACKING = {
    "status": ["", "--json", "--runs --submit ready -sn lab --mode closed"],
    "config": ["show --json", "set results_dir R", "unset hosts", "path"],
    "history": ["show -n 3", "show -i 1", "rerun 1", "list", "replay 1"],
    "runs": ["list --json", "show 1", "rm 1 2 -y", "purge", "gc"],
    "rules-coverage": ["", "--rules-md Rules.md"],
}


def named_commands(capsys, line):
    assert main(line.split()) == 2
    reason, *commands = capsys.readouterr().err.splitlines()
    assert "is not offered: " in reason
    assert commands
    return [shlex.split(command) for command in commands]


@pytest.mark.parametrize(("command", "flags"), JOBS.items())
def test_each_benchmark_command_is_taken_in_every_form(capsys, command, flags):
    suite, action = command.split()
    api, model = "" if action == "datasize" else "file", MODELS[suite]
    flag = f"--index-type {model}" if suite == "vectordb" else f"-m {model}"
    forms = [f"{command} {flag}"]
    forms += [f"{mode} {command} {api} {flag}" for mode in MODES]
    forms += [f"{mode} {suite} {model} {action} {api}" for mode in MODES]
    for form in forms:
        assert main(f"{form} {flags} --dry-run".split()) == 0, capsys.readouterr().err


@pytest.mark.parametrize("line", ["version", "init Lab R", "reports reportgen -rd R --what-if"])
def test_the_other_commands_are_taken(line):
    assert main(line.split()) == 0


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("closed", "needs a command before its flags: checkpointing, training"),
        ("open training unet3d", "needs a command before its flags: datasize, datagen, run"),
        ("whatif vectordb HNSW -rd R", "needs a command before its flags"),
        ("training -rd R run", "needs a command before its flags"),
        ("closed training unet3d generate file", "Unknown command 'generate'"),
        ("closed checkpointing rum file", "Did you mean run?"),
        ("checkpointing datagen", "Choose from: configview, datasize, run"),
        ("reports", "reportgen"),
        ("training run unet3d", "takes file or object before its flags, not 'unet3d'"),
        ("closed vectordb AISAQ datasize", "graph (DISKANN)"),
        ("reports reportgen --verify-lockfile F", "pin them with pip"),
    ],
)
def test_a_command_that_is_cut_short_or_mistyped_is_told_the_choices(capsys, line, said):
    assert main(line.split()) == 2
    assert said in (error := capsys.readouterr().err)
    assert not error.startswith("storebench: storebench")


def test_each_command_that_we_lack_names_one_that_runs(capsys, training_results, monkeypatch):
    monkeypatch.setenv("MLPSTORAGE_RESULTS_DIR", str(training_results))
    lines = [f"{command} {rest}" for command, forms in LACKING.items() for rest in ["", *forms]]
    named = {tuple(words) for line in lines for words in named_commands(capsys, line)}
    for program, *words in named:
        assert (program, main(words)) == ("storebench", 0)
        assert "unet3d" in capsys.readouterr().out


def test_help_on_a_command_that_we_lack_is_no_error(capsys):
    assert main(["closed", "kvcache", "--help"]) == 0
    assert "do not compare with official ones" in capsys.readouterr().out


def test_submit_names_the_commands_that_build_a_submission(
    capsys, training_results, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    system, package = named_commands(capsys, f"submit -rd {training_results} --out lab.tar.gz")
    assert (main(system[1:]), main([*package[1:], "--practice"])) == (0, 0)
    assert list(tmp_path.glob("lab/*/NAME/results/*/training/unet3d"))


@pytest.mark.extended
@pytest.mark.parametrize("action", ["generate --hashes", "verify --strict"])
def test_lockfile_names_pip(capsys, action):
    (command,) = named_commands(capsys, f"lockfile {action}")
    assert subprocess.run(command, capture_output=True).stdout


@pytest.mark.parametrize("mode", ["", *MODES])
def test_kvcache_hands_on_its_model_and_folders(capsys, mode):
    for model in KV_MODELS:
        for form in (f"{model} run", f"run -m {model}", f"datasize --model={model}"):
            line = f"{mode} kvcache {form} -nu 9 --cache-dir C -mx -rd R --enable-rag"
            (words,) = named_commands(capsys, line)
            assert {f"--sb-model={model}", "--sb-storage=C", "--sb-results=R"} <= set(words)
            assert ("--sb-plan" in words) == ("datasize" in form)
        assert INFERENCE.presets.named(model)


@pytest.mark.parametrize("line", ["kvcache run file", "open kvcache run object"])
def test_kvcache_takes_no_storage_api_for_a_model(capsys, line):
    assert "--sb-model" not in shlex.join(*named_commands(capsys, line))


@pytest.mark.extended
@pytest.mark.parametrize("form", ["llama3.1-8b run", "tiny-1b datasize"])
def test_kvcache_names_a_command_that_runs(capsys, product, form):
    ((_, *words),) = named_commands(capsys, f"open kvcache {form} --cache-dir C")
    done = product.pytest(*words, "--sb-param=kv.requests=6", "--sb-param=kv.repeats=1")
    assert done.returncode == 0, done.output
    assert (product.folder / "C/.storebench-work").exists() == form.endswith("run")
