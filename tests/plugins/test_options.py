import os

import pytest
from _pytest.config import _prepareconfig

from s3_server import aws_env
from storebench.errors import InputError
from storebench.plugins.choices import read_choices


@pytest.fixture
def choose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in os.environ:
        if name.startswith("STOREBENCH_"):
            monkeypatch.delenv(name)
    for name, value in aws_env("http://127.0.0.1:1").items():
        monkeypatch.setenv(name, value)

    def choose(*arguments):
        config = _prepareconfig(["--capture=no", "-p", "no:faulthandler", *arguments])
        try:
            return read_choices(config)
        finally:
            config._ensure_unconfigure()

    return choose


def test_a_flag_beats_a_variable_which_beats_the_ini_file(choose, tmp_path, monkeypatch):
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\nsb_ranks = 3\nsb_scale = 0.3\nsb_storage = fast\nsb_direct = yes\n"
        "sb_param =\n  a=ini\n  b=ini\n  c=ini\n"
    )
    monkeypatch.setenv("STOREBENCH_RANKS", "4")
    monkeypatch.setenv("STOREBENCH_SCALE", "0.4")
    monkeypatch.setenv("STOREBENCH_PARAM", "a=variable b=variable")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    choices = choose("--sb-ranks=5, 6,5", "--sb-param=a=0")
    assert (choices.ranks, choices.scale, choices.direct) == ((5, 6), 0.4, True)
    assert choices.parameters == {"a": "0", "b": "variable", "c": "ini"}
    assert choices.storage == str(tmp_path / "fast")
    assert choices.results == str(tmp_path / "below/storebench-results")


@pytest.mark.parametrize(
    "option",
    [
        *(f"--sb-ranks={text}" for text in ("0", "-2", "1.5", "eight", ",", "1e9")),
        *(f"--sb-scale={text}" for text in ("0", "2", "nan", "half")),
        *("--sb-edition=4", "--sb-division=shut", "--sb-param=fsync", "--sb-timeout=0"),
        *("--sb-storage=", "--sb-results=null://"),
    ],
)
def test_a_senseless_value_is_refused_by_the_options_name(choose, option):
    with pytest.raises(InputError, match=option.partition("=")[0]):
        choose(option)


def test_pytest_under_an_mpi_launcher_is_refused(product):
    done = product.suite("checkpointing", env={"PMI_SIZE": "4"})
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--sb-ranks=4" in done.stderr


def test_an_unrelated_run_loads_nothing_heavy_and_writes_nothing(product):
    product.write(
        "test_other.py",
        """
        import sys, pytest

        @pytest.fixture
        def storage():
            return "their own"

        def test_other(storage):
            assert not {"numpy", "mpi4py", "msgspec", "yaml"} & set(sys.modules)
        """,
    )
    options = ("-p", "no:cacheprovider")
    done = product.pytest(*options, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert done.returncode == 0, done.output
    said = [line for line in done.output.splitlines() if not line.startswith("plugins: ")]
    assert not [line for line in said if "storebench" in line or "benchmark" in line]
    assert [path.name for path in product.folder.iterdir()] == ["test_other.py"]


TWO = "s3://bench/p?endpoints=http://127.0.0.1:1,https://127.0.0.1:2"
OWN = ("watched://a?nodes=tcp://x,tcp://y&sizes=1,2", "watched://a?folders=/x,/y")


@pytest.mark.parametrize("url", [TWO, *OWN])
def test_commas_in_a_query_do_not_make_a_list(choose, monkeypatch, url):
    choices = choose(f"--sb-storage={url}", f"--sb-against={url}")
    assert choices.storage == choices.against == url
    monkeypatch.setenv("STOREBENCH_STORAGE", url)
    assert choose().storage == url


@pytest.mark.parametrize(
    "places",
    [(TWO, TWO.replace("/p?", "/q?")), (TWO, "/mnt/a"), ("/mnt/a", TWO), (*OWN, "null://")],
)
def test_several_places_with_queries_are_told_apart(choose, places):
    listed = ",".join(places)
    assert (*choose(f"--sb-sweep=storage={listed}").axes["storage"].values(),) == places
    with pytest.raises(InputError, match="takes one place"):
        choose(f"--sb-storage={listed}")


def test_quotes_end_a_query(choose):
    assert [*choose(f'--sb-sweep=storage="{TWO}",data').axes["storage"]] == [TWO, "data"]


@pytest.mark.parametrize("option", ["--sb-storage=", "--sb-against=", "--sb-sweep=storage="])
def test_a_url_without_its_colon_is_no_folder(choose, option):
    with pytest.raises(InputError, match=r"colon missing. Start it with s3://, or with \./"):
        choose(f"{option}s3//bench/a")
    choose(f"{option}./s3//bench/a")


def test_a_bad_parameter_is_blamed_on_the_ini_key_that_gave_it(product):
    done = product.suite("checkpointing", "--co", "-o", "sb_param=checkpoint.fsink=true")
    assert done.returncode == 4
    assert "sb_param: Unknown parameter" in done.output
