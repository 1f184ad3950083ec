"""Each tutorial's commands run as they are written, and print what the page shows."""

import pytest

from doc_pages import README
from private_mounts import loop_mount
from product import CHECKOUT
from schemas import check_folder
from tutorials import LEAST_LIKENESS, TUTORIALS, follow, judgements, likeness

ON_TWO_MOUNTS = sorted(TUTORIALS.keys() - {"cluster-or-cloud"})
ON_HOSTS, _, ON_S3 = TUTORIALS["cluster-or-cloud"].partition("## Run on object storage")


def check(page, product, places):
    followed = follow(page, product, places)
    assert followed
    for step, output in followed:
        assert likeness(step.shown, output) >= LEAST_LIKENESS, f"{step.command}\n{output}"
        assert judgements(step.shown) <= judgements(output), f"{step.command}\n{output}"
        if step.command.startswith("storebench size") and "--results" not in step.command:
            assert step.shown.split() == output.split()


@pytest.mark.extended
@pytest.mark.parametrize("name", ON_TWO_MOUNTS)
def test_a_tutorial_on_one_host(name, mounts):
    places = {}
    for mount, options in {"fast": "defaults", "slow": "sync"}.items():
        point = places[f"/mnt/{mount}"] = mounts.folder / mount
        script = loop_mount(f"{point}.img", point, mount=f"mount -o {options}", size="4G")
        mounts.run("sh", "-ec", script)
    check(TUTORIALS[name], mounts.product, places)
    assert {"report", "metadata", "summary", "rank"} <= check_folder(mounts.product.folder)


@pytest.mark.extended
def test_the_readme(product):
    product.env["STOREBENCH_SCALE"] = "0.00002"
    places = {"/mnt/fast": product.storage, "suites/": f"{CHECKOUT}/suites/"}
    check(README.read_text(encoding="utf-8"), product, places)


@pytest.mark.extended
def test_the_tutorial_on_two_hosts(cluster):
    cluster.product.prefix = cluster.prefix()
    check(ON_HOSTS, cluster.product, {"/mnt/shared": cluster.storage})


@pytest.mark.extended
def test_the_tutorial_on_s3(product, s3_server):
    product.env |= s3_server.env()
    prefix = s3_server.new_prefix()
    check(ON_S3, product, {"s3://bucket/bench": prefix.url})
    assert not prefix.objects()


@pytest.mark.parametrize(
    "block",
    [
        "$ false\n",
        "$ true\n$ echo $?\n1\n",
        "$ echo Nothing ran\nWrite rate 1 GiB/s\n",
        "$ echo INVALID Write rate in GiB\nTRIAL Write rate in GiB\n",
    ],
)
def test_a_page_that_shows_another_outcome_is_noticed(block, product):
    with pytest.raises(AssertionError):
        check(f"```console\n{block}```\n", product, {})
