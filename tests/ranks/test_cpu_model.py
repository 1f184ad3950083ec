"""A host's record names its CPU, on Arm too."""

import os

import pytest

from storebench.ranks.cpu_model import cpu_model

MACHINE = os.uname().machine
ARM = "processor\t: 0\nCPU implementer\t: {}\nCPU architecture: 8\nCPU part\t: {}\n\n"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("processor\t: 0\nmodel\t\t: 1\nmodel name\t: AMD EPYC 7B13\n", "AMD EPYC 7B13"),
        (ARM.format("0x41", "0xd4f") + ARM.format("0x41", "0xd0c"), "Neoverse-V2"),
        (ARM.format("0xc0", "0xac3"), f"{MACHINE} (implementer 0xc0, part 0xac3)"),
        ("", MACHINE),
    ],
)
def test_the_first_core_is_named_as_closely_as_the_kernel_allows(tmp_path, text, name):
    (tmp_path / "cpuinfo").write_text(text)
    assert cpu_model(str(tmp_path / "cpuinfo")) == name
