import tomllib
from pathlib import Path

from storebench.native.interface import Compiled

CHECKOUT = Path(__file__).parents[2]


def test_every_c_file_is_built():
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    modules = settings["tool"]["setuptools"]["ext-modules"]
    built = {CHECKOUT / name for module in modules for name in module["sources"]}
    assert built == {*CHECKOUT.glob("src/**/*.c")}


def test_the_module_offers_what_its_interface_says(compiled):
    assert {name for name in {*dir(compiled)} ^ {*dir(Compiled)} if name[0] != "_"} == set()
