"""Host lists, host files and allocations."""

import pytest

from storebench.errors import InputError
from storebench.ranks.allocation import allocated_hosts
from storebench.ranks.hosts import HostSlots, check_slots, parse_hosts, spread

THREE_AND_TWO = (HostSlots("a", 3), HostSlots("b", 2))


def hosts(text):
    return parse_hosts(text, "--sb-hosts", "/nowhere")


@pytest.mark.parametrize(
    "text",
    [
        "a:3\nb:2",
        "\ufeff# mine\r\na slots=3 max_slots=8\r\n\r\nb\tslots = 2 # old\r\n",
        "a\nb\na\nA\nb\n",
    ],
)
def test_host_files_in_the_usual_spellings(tmp_path, text):
    (tmp_path / "mine").write_bytes(text.encode())
    assert parse_hosts("mine", "--sb-hosts", str(tmp_path)) == THREE_AND_TWO
    assert allocated_hosts({"PBS_NODEFILE": str(tmp_path / "mine")}) == THREE_AND_TWO


@pytest.mark.parametrize("text", ["-v", "a,--x", "a:0", "a:b", "a 4", "a;b", ",", "hosts.txt"])
def test_what_is_no_host_is_refused(text):
    with pytest.raises(InputError):
        hosts(text)


@pytest.mark.parametrize(
    ("text", "ranks", "shares"),
    [("a,b,c", 8, [3, 3, 2]), ("a,b", 1, [1]), ("a:1,b:4", 5, [1, 4]), ("a,b:4,c", 7, [2, 4, 1])],
)
def test_ranks_are_spread(text, ranks, shares):
    assert list(spread(hosts(text), ranks).values()) == shares


@pytest.mark.parametrize(
    ("text", "ranks", "said"), [("a:3,b:2", 8, "add up to 5"), ("a:3,b", None, "none to b")]
)
def test_slots_that_do_not_add_up_are_explained(text, ranks, said):
    with pytest.raises(InputError, match=said):
        check_slots(hosts(text), ranks, "--sb-hosts")


def test_a_slurm_allocation_is_expanded():
    job = {
        "SLURM_JOB_NODELIST": "r[1-2]n[09-10],io,x[1,3]",
        "SLURM_TASKS_PER_NODE": "2(x4),1,3(x2)",
    }
    assert allocated_hosts(job) == hosts("r1n09:2,r1n10:2,r2n09:2,r2n10:2,io:1,x1:3,x3:3")


@pytest.mark.parametrize(
    "nodes",
    ["n[1-", "n[1-99999999999]", "-n", "n[1-99999999999][5-1]", "n" + "[1]" * 300, f"n[{10**99}]"],
    ids=lambda nodes: nodes[:25],
)
def test_a_broken_node_list_is_refused(nodes):
    with pytest.raises(InputError, match="SLURM_JOB_NODELIST"):
        allocated_hosts({"SLURM_JOB_NODELIST": nodes})
