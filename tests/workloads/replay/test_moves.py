import random
import threading
import zlib
from types import SimpleNamespace

import msgspec
import pytest

from made_up_traces import MadeUpJob, keep_last_two
from storebench.errors import StorageError
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage
from storebench.traces.events import Notes
from storebench.traces.store import write_trace
from storebench.workloads.replay import on_ranks
from storebench.workloads.replay.player import Copy, Player
from storebench.workloads.replay.program import Compiler
from storebench.workloads.replay.settings import ReplaySettings
from storebench.workloads.replay.steps import Abilities, ReplayStep, Seeds, name_of
from storebench.workloads.replay.survey import TraceSurvey


def replay(job, folder):
    """Prepares and plays a job of one stream, with every read verified, and checks the outcome."""
    survey, meter = TraceSurvey(job.events), Meter()
    storage = Storage(open_backend(str(folder)), meter)
    copy = Copy(storage.at("job"), Seeds("id"), 0)
    for each in survey.inputs():
        copy.payload(each.number).fill(data := memoryview(bytearray(each.size_bytes)), 0)
        copy.storage.write(each.name, data, sync=False)
    compiler = Compiler(survey, ReplaySettings(trace="", speed=0), Abilities())
    pieces = [
        msgspec.msgpack.decode(zlib.decompress(piece.packed), type=list[ReplayStep])
        for piece in compiler.pieces(job.events, 1)
    ]
    rank = SimpleNamespace(_meter=meter, storage=storage, count=1, index=0)
    Player(rank, copy, threading.Event(), False).play(pieces, 0)
    on_ranks.take_share(rank, survey.groups, 1)

    def confirm():
        on_ranks.confirm_outcomes(rank, SimpleNamespace(name="job"), list(survey.outcomes()))

    confirm()
    return SimpleNamespace(
        inputs=list(survey.inputs()),
        left={name: copy.storage.size(name) for name in copy.storage.list()},
        remarks=compiler.remarks,
        confirm=confirm,
    )


def test_removals_and_reads_in_a_renamed_folder_reach_the_files_that_were_written(tmp_path):
    done = replay(keep_last_two(100), tmp_path)
    kept = [f"out/{step}/{name}" for step in (4, 5) for name in ("a.bin", "inner/b.bin")]
    assert (done.inputs, done.remarks["emulated_folder_renames"]) == ([], 5)
    assert done.left == dict.fromkeys(map(name_of, kept), 100)


def test_an_older_folder_may_take_the_name_of_one_that_was_removed(tmp_path):
    job = MadeUpJob()
    job.read("live/a", 10)
    job.remove("live/a", "live")
    job.rename("next", "live")
    job.read("live/a", 20)
    job.rename("live", "done")
    job.read("done/a", 20)
    done = replay(job, tmp_path)
    assert [each.size_bytes for each in done.inputs] == [10, 20]
    assert done.left == {name_of("done/a"): 20}


def test_an_open_file_outlives_its_name(tmp_path):
    job = MadeUpJob()
    job.call("create", "scratch")
    job.remove("scratch")
    job.call("write", "scratch", 0, 50)
    job.call("read", "scratch", 0, 50)
    job.call("create", "tmp/log")
    job.rename("tmp", "out")
    job.call("write", "tmp/log", 0, 7)
    done = replay(job, tmp_path)
    assert done.left == {name_of("out/log"): 7}


def test_data_that_was_written_through_a_mapping_is_there_to_be_read(tmp_path):
    job = MadeUpJob()
    job.call("create", "cache")
    job.call("truncate", "cache", 0, 300)
    job.read("cache", 300, 100)
    assert replay(job, tmp_path).left == {name_of("cache"): 300}


def test_the_side_file_of_a_rewritten_input_goes_with_it(tmp_path):
    job = MadeUpJob()
    job.read("old/a", 10)
    job.call("write", "old/a", 2, 3)
    job.rename("old", "new")
    job.remove("new/a")
    assert replay(job, tmp_path).left == {}


@pytest.mark.parametrize("seed", range(20))
def test_any_moves_leave_the_files_that_they_leave_on_a_real_file_system(tmp_path, seed):
    chance, job, real = random.Random(seed), MadeUpJob(), tmp_path / "real"
    for size_bytes, name in enumerate(("a/a/f", "a/f", "b/f"), 1):
        (real / name).parent.mkdir(parents=True, exist_ok=True)
        (real / name).write_bytes(bytes(size_bytes))

    def listed(wanted):
        return sorted(str(path.relative_to(real)) for path in real.rglob("*") if wanted(path))

    def files():
        return listed(lambda path: path.is_file())

    for size_bytes in range(10, 50):
        folders = listed(lambda path: path.is_dir())
        place = chance.choice(["", *(f"{folder}/" for folder in folders)])
        file, folder = place + chance.choice("fg"), place + chance.choice("ab")
        source, action = chance.choice(files() + folders), chance.randrange(5)
        is_file = (real / source).is_file()
        try:
            if action == 0:
                (real / file).write_bytes(bytes(size_bytes))
                job.call("create", file)
                job.call("write", file, 0, size_bytes)
                job.call("close", file)
            elif action == 1:
                (real / folder).mkdir()
                job.call("mkdir", folder)
            elif action == 2 and is_file:
                job.read(source, (real / source).stat().st_size)
            elif action == 3 and len(files()) > 1:
                (real / source).unlink() if is_file else (real / source).rmdir()
                job.remove(source)
            else:
                (real / source).rename(real / (file if is_file else folder))
                job.rename(source, file if is_file else folder)
        except OSError:
            continue
    for name in files():
        job.read(name, (real / name).stat().st_size)
    done = replay(job, tmp_path / "replayed")
    assert sorted(done.left.values()) == sorted((real / name).stat().st_size for name in files())


@pytest.mark.parametrize(
    ("path", "fate"), [("out/5/a.bin", "is gone"), ("out/1/a.bin", "is still")]
)
def test_other_files_than_the_trace_left_fail_the_replay(tmp_path, path, fate):
    done = replay(keep_last_two(100), tmp_path)
    file = tmp_path / "job/0" / name_of(path)
    file.unlink() if file.exists() else file.touch()
    with pytest.raises(StorageError, match=f"left other files .* {fate}.* {path}"):
        done.confirm()


@pytest.mark.extended
def test_a_replay_that_loses_a_call_does_not_pass(product):
    job = keep_last_two(100)
    job.call("read", "out/1/a.bin", 0, 100)
    write_trace(product.folder / "job.sbtrace", job.events, Notes())
    done = product.suite("replay", "--sb-trace=job.sbtrace")
    assert done.returncode != 0, done.output
    assert "would lose a call: the trace has a read of out/1/a.bin" in done.output
