import csv
import json

import pytest
from msgspec.structs import replace

from edited_runs import renamed, report_of
from storebench.reports.differences import differences, differences_among
from storebench.reports.formats import render
from storebench.reports.runs_csv.rows import run_rows
from storebench.reports.tables import side_by_side
from storebench.results.reader import read_results


@pytest.fixture(scope="module")
def run(checkpoint_results):
    return read_results([checkpoint_results]).runs[0]


def on(run, *changes, name="node"):
    """The run on a host for each change to its surroundings."""
    (real,) = run.hosts
    hosts = (
        replace(
            real, name=f"{name}{number}", machine_id="", surroundings=real.surroundings | change
        )
        for number, change in enumerate(changes)
    )
    return replace(run, hosts=tuple(hosts))


JUMBO, SMALL = {"network.mtu": "9000"}, {"network.mtu": "1500"}


def test_the_same_host_lists_nothing(checkpoint_results):
    runs = read_results([checkpoint_results]).runs
    assert all(host.surroundings["mount.type"] for run in runs for host in run.hosts)
    assert differences_among([*runs, runs[0]]) == {}


def test_the_names_and_order_of_equal_hosts_do_not_matter(run):
    assert differences(on(run, JUMBO, SMALL), on(run, SMALL, JUMBO, name="other")) == {}
    assert differences(on(run, JUMBO), on(run, JUMBO, JUMBO)) == {}


def test_an_odd_host_is_named(run):
    assert differences(on(run, *[JUMBO] * 100), on(run, *[JUMBO] * 99, SMALL)) == {
        "network.mtu": ("9000", "9000 on 99 hosts; 1500 on node99")
    }


def test_another_kind_of_storage_is_one_difference(run):
    store = on(run, {"s3.endpoint": "http://a", "s3.region": "b"})
    assert differences(run, store) == {"s3.endpoint": (None, "http://a")}


def test_a_run_without_surroundings_is_compared_by_what_it_has(run):
    (host,) = run.hosts
    old = replace(run, hosts=(replace(host, surroundings={}),))
    assert differences(old, run) == differences(run, old) == {}
    older = replace(old, hosts=(replace(old.hosts[0], operating_system="Linux 4"),))
    assert differences(older, run) == {"kernel": ("Linux 4", host.operating_system)}
    assert differences_among([old, on(run, JUMBO), on(run, SMALL)]) == {
        "network.mtu": ("not recorded", "9000", "1500")
    }


def test_a_label_does_not_hide_a_setting_of_its_name(run):
    new = replace(on(run, SMALL), labels=JUMBO)
    assert list(differences(on(run, JUMBO), new)) == ["network.mtu (label)", "network.mtu"]


def test_a_trend_and_a_comparison_list_what_changed(run):
    days = [renamed(run, f"day{day}", f"set{day}") for day in range(3)]
    report = report_of(*map(on, days, (JUMBO, JUMBO, SMALL)))
    change = "<td>Result #3</td><td>network.mtu</td><td>9000</td><td>1500</td>"
    assert change in render(report, "html")
    compared = side_by_side(list(enumerate(report.results)))
    assert compared.rows[-1] == ("network.mtu", "9000", "9000", "1500")


def test_a_label_stays_text_in_every_format(run, checkpoint_results):
    labels = {"<i>k": "=1|<b>\x1b[2J"}
    report = report_of(replace(run, labels=labels))
    assert "<td>&lt;i&gt;k</td><td>=1|&lt;b&gt;?[2J</td>" in render(report, "html")
    assert r"| \<i\>k | \=1\|\<b\>?\[2J |" in render(report, "md")
    assert "Label <i>k==1|<b>?[2J" in render(report, "table")
    (row,) = csv.DictReader(render(report, "csv").splitlines())
    assert row["labels.<i>k"].startswith("'=1")
    assert json.loads(run_rows(report, checkpoint_results)[0].cells["run_labels"]) == labels


def test_a_memory_limit_and_a_shared_machine_are_differences(run):
    old = on(run, JUMBO, JUMBO)
    apart = replace(old, hosts=tuple(replace(host, machine_id=host.name) for host in old.hosts))
    pods = (replace(host, machine_id="m", memory_limit_bytes=1 << 30) for host in apart.hosts)
    found = differences(apart, replace(apart, hosts=tuple(pods)))
    assert found["memory.limit"][1] == "1.00 GiB"
    assert found["machine.hosts"] == (None, "2")


def test_a_record_from_before_limits_were_read_is_not_said_to_have_had_none(run):
    old = on(run, JUMBO)
    pod = replace(old.hosts[0], machine_id="m", memory_limit_bytes=1 << 30)
    assert differences(old, replace(old, hosts=(pod,))) == {}
