import pytest

from storebench.cli.main import main


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["inference"], "pytest --pyargs storebench.suites.NAME"),
        (["run", "checkpointing"], "pytest --pyargs storebench.suites.NAME"),
        (["doctor", "--sb-storage=here"], "storebench doctor --help"),
        (["clean", "--storage=here"], "storebench clean --help"),
    ],
)
def test_a_slip_on_the_command_line_gets_the_next_step(words, advice, capsys):
    with pytest.raises(SystemExit) as ended:
        main(words)
    assert ended.value.code == 2
    assert advice in capsys.readouterr().err
