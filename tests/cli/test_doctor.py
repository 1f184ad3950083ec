import json
import sys

import pytest

from forbidding import forbidding
from product import QUICK_TRAINING, Product, counts, refused

UNEQUAL = "--sb-hosts=alpha:2,beta:1"
ELSEWHERE = "--sb-param=checkpoint.read_from_other_host=true"


def statuses(done):
    return {
        line[6:21].strip(): line.split()[0] for line in done.stdout.splitlines() if line[0] > " "
    }


def test_a_sound_host_passes_and_nothing_is_left(tmp_path):
    done = Product(tmp_path).cli("doctor", "--storage=new/folder")
    assert done.returncode == 0, done.output
    assert statuses(done).items() >= {"launcher": "ok", "writable": "ok", "shared": "n/a"}.items()
    assert not list(tmp_path.iterdir())


@pytest.mark.extended
def test_a_host_that_forbids_io_uring_draws_a_warning(tmp_path):
    product = Product(tmp_path)
    product.prefix = forbidding("io_uring_setup")
    done = product.cli("doctor", "--storage=null://")
    assert (done.returncode, statuses(done)["io_uring"]) == (0, "warn"), done.output


def test_a_launcher_that_starts_nothing_fails(tmp_path):
    done = Product(tmp_path).cli("doctor", "--launcher=true {ranks}", env={"TMPDIR": str(tmp_path)})
    assert done.returncode == 1
    assert statuses(done).items() >= {"launcher": "FAIL", "writable": "n/a"}.items()
    assert "Check --launcher and --hosts." in done.stdout


def doctor(cluster, names="alpha,beta"):
    command = [
        *cluster.prefix(),
        sys.executable,
        "-m",
        "storebench.cli",
        "doctor",
        "--hosts",
        names,
    ]
    return cluster.product.finish(cluster.product._start(command, None))


def checkpoint(cluster, *arguments):
    small = ("--sb-scale=0.00002", *counts(2, 2))
    return cluster.product.suite("checkpointing", *small, *arguments, prefix=cluster.prefix())


def files(cluster, host):
    return cluster.run(host, f"cd {cluster.storage}; find . -type f | sort").split()


def last_read(cluster):
    report = cluster.product.records("*summary.json")
    return [p for r in report for p in r.get("phases", ()) if p["name"] == "read"][-1]


@pytest.mark.extended
def test_doctor_tells_how_the_storage_is_mounted(cluster):
    assert statuses(doctor(cluster)).items() >= {"shared": "ok", "clock skew": "ok"}.items()
    cluster.hide(cluster.storage)
    local = doctor(cluster)
    assert (local.returncode, statuses(local)["shared"]) == (0, "warn")
    assert "On beta, reads cannot be shown to be cold" in local.stdout
    unseen = doctor(cluster, "beta")
    assert (unseen.returncode, statuses(unseen)["shared"]) == (1, "FAIL")
    assert files(cluster, "alpha") == files(cluster, "beta") == []
    cluster.run("beta", f"mount -o remount,ro {cluster.storage}")
    assert "FAIL  writable        On beta: " in doctor(cluster).stdout
    assert "read-only" in refused(cluster.product, checkpoint(cluster, UNEQUAL))


@pytest.mark.extended
def test_a_later_command_reads_every_file_on_the_other_host(cluster):
    assert checkpoint(cluster, UNEQUAL, "-k", "write").returncode == 0
    manifest = json.loads((cluster.storage / "llama3-8b/storebench-manifest.json").read_text())
    assert manifest["writers"] == {"alpha": [0, 1], "beta": [2]}
    # Each host now sees empty files in place of those that it wrote.
    for host, ranks in manifest["writers"].items():
        for path in (p for n in ranks for p in cluster.storage.rglob(f"zero_pp_rank_{n}_*")):
            cluster.run(host, f"mount --bind /dev/null {path}")
    done = checkpoint(cluster, "--sb-hosts=beta:1,alpha:2", "-k", "read", ELSEWHERE)
    assert done.returncode == 0, done.output
    each_bytes = sum(path.stat().st_size for path in cluster.storage.rglob("*_step1/*"))
    assert [window["read_bytes"] for window in last_read(cluster)["windows"]] == [each_bytes] * 2
    facts = last_read(cluster)["facts"]
    assert (facts["storage_sharing"], facts["read_from_other_host"]) == ("shared", True)
    assert checkpoint(cluster, UNEQUAL, "-k", "read").returncode == 1


@pytest.mark.extended
def test_checkpoints_are_kept_right_on_node_local_storage(cluster):
    cluster.hide(cluster.storage)
    done = checkpoint(cluster, UNEQUAL)
    assert done.returncode == 0, done.output
    assert last_read(cluster)["facts"]["storage_sharing"] == "node-local"
    before = files(cluster, "alpha")
    assert (len(before), len(files(cluster, "beta"))) == (2 + 8, 2 + 4)
    moved = checkpoint(cluster, "--sb-hosts=alpha:1,beta:2", "-k", "read")
    assert "on the host where it wrote (alpha:2,beta:1)" in refused(cluster.product, moved)

    step = cluster.storage / "llama3-8b/global_epoch1_step3"
    cluster.run(
        "beta", f"mkdir {step}; echo mine > {step}/zero_pp_rank_2_mp_rank_0_model_states.pt"
    )
    longer = checkpoint(cluster, UNEQUAL, *counts(3, 0))
    assert "not made by storebench" in refused(cluster.product, longer)
    cluster.run("beta", f"rm -r {step}; mount -o remount,size=4m {cluster.storage}")
    larger = checkpoint(cluster, UNEQUAL, "--sb-scale=0.001")
    assert "on beta: Not enough space" in refused(cluster.product, larger)
    assert files(cluster, "alpha") == before

    assert checkpoint(cluster, UNEQUAL, *counts(1, 1)).returncode == 0
    assert len(files(cluster, "beta")) == 2 + 2


@pytest.mark.extended
def test_node_local_storage_is_refused_where_files_must_be_shared(cluster):
    cluster.hide(cluster.storage)
    assert "node-local" in refused(cluster.product, checkpoint(cluster, UNEQUAL, ELSEWHERE))
    done = cluster.product.suite("training", UNEQUAL, *QUICK_TRAINING, prefix=cluster.prefix())
    said = "In training, with these settings, ranks need other hosts' files"
    assert said in refused(cluster.product, done)
    assert files(cluster, "alpha") == files(cluster, "beta") == []


@pytest.mark.extended
def test_a_plan_needs_no_host_to_be_up(cluster):
    cluster.cut_link()
    done = checkpoint(cluster, UNEQUAL, ELSEWHERE, "--sb-plan")
    assert done.returncode == 0, done.output
    assert "Hosts: not contacted" in done.stdout
    assert not (cluster.folder / "remote-commands").exists()


@pytest.mark.extended
def test_checks_of_files_do_not_apply_on_s3(tmp_path, s3_prefix):
    done = Product(tmp_path).cli("doctor", "--storage", s3_prefix.url, env=s3_prefix.server.env())
    assert done.returncode == 0, done.output
    assert statuses(done)["writable"] == "ok"
    assert {statuses(done)[name] for name in ("space", "direct I/O", "cache eviction")} == {"n/a"}
    assert not s3_prefix.objects()
