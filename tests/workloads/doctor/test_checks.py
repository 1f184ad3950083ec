import pytest

from storebench.ranks.hosts import HostSlots
from storebench.ranks.launchers import Placement
from storebench.results.records import StorageFacts
from storebench.workloads.doctor.checks import Examination
from storebench.workloads.doctor.probe import Sight
from storebench.workloads.doctor.survey import Survey


def found(*sights):
    named = {f"node{n}": Sight(**{"clock_s": 0, **sight}) for n, sight in enumerate(sights)}
    return Examination("/data", True, named)


@pytest.mark.parametrize(
    ("seen", "controller", "status", "words"),
    [
        ((3, 3, 3), True, "ok", "all 3 hosts"),
        ((1, 1, 1), True, "warn", "node-local"),
        ((2, 2, 1), True, "FAIL", "at that path on node2"),
        ((3, 3, 3), False, "FAIL", "This host does not see"),
    ],
)
def test_sharing_follows_from_what_hosts_see(seen, controller, status, words):
    check = found(*({"hosts_seen": n, "sees_controller": controller} for n in seen)).shared()
    assert (check.status, words in check.message) == (status, True)


def test_skew_warns_and_names_the_hosts():
    check = found({"clock_s": 107.0}, {"clock_s": 100.0}).clocks()
    assert check.status == "warn"
    assert "node0 is 7.0 s ahead of node1" in check.message


def test_every_request_size_must_fit_every_host():
    examination = found({"alignment_bytes": 4096}, {"alignment_bytes": 65_536})
    for key in ("reader.transfer_size", "load.request_bytes", "kv.request_bytes"):
        checks = [examination.alignment({key: size}) for size in (65_536, "2MiB", 4096, "4KiB")]
        assert [check.status for check in checks] == ["ok", "ok", "FAIL", "FAIL"]
        assert f"Set {key} to a multiple of 65536." in checks[-1].message


def test_direct_io_fails_only_where_it_is_asked_for():
    examination = found({"direct_fault": "no direct I/O"})
    assert [examination.direct(asked).status for asked in (True, False)] == ["FAIL", "warn"]


def test_checks_of_files_do_not_apply_to_objects():
    examination = found({"facts": StorageFacts(kind="s3")})
    checks = examination.direct(True), examination.eviction(), examination.space()
    assert {check.status for check in checks} == {"n/a"}


def test_a_plan_assumes_the_hosts_and_says_so():
    survey = Survey(Placement((HostSlots("n1"), HostSlots("n2"))), 1, offline=True)
    assert {host.name: host.ranks for host in survey.hosts(3)} == {"n1": (0, 1), "n2": (2,)}
    assert [host.name for host in survey.hosts(1)] == ["n1"]
    assert "assumed" in survey.assumption
