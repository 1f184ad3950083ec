"""A user's workload on a folder of its own. It checks what the API gives back."""

from dataclasses import dataclass

import pytest

import storebench
from storebench import Folder, Metric, Rank


@dataclass(frozen=True)
class Album:
    photos: int = 8
    photo_bytes: int = 1024


def something_was_viewed(scores):
    """At least one photo was viewed."""
    return scores["photos_per_s"] > 0


WORKLOAD = storebench.define_workload(
    "album",
    settings=Album,
    # A payload changes its key every 64 KiB, so these photos cross that border.
    presets={"holiday": {"photos": 2, "photo_bytes": 70_001}},
    scaled=["photos"],
    metrics={"photos_per_s": Metric(label="Views", unit="/s", better="higher", headline=True)},
    rules=[something_was_viewed],
    ranks=2,
)


def shoot(rank: Rank, album: Album, folder: Folder):
    photos = rank.storage.at(folder.name)
    photos.warm_up(streams=1)
    with rank.timed("shoot"):
        for number in rank.share(album.photos):
            photos.write_payload(f"{number}.photo", album.photo_bytes, seed=folder.id)
    rank.barrier()
    return [rank.index, rank.count]


def view(rank: Rank, folder: Folder):
    photos = rank.storage.at(folder.name)
    mine = [f"{number}.photo" for number in rank.share(folder.facts["photos"])]
    for _ in range(2):
        for name in mine:
            photos.evict(name)
        with rank.timed("view"):
            for name in mine:
                photos.read_payload(name, photos.size(name), seed=folder.id)
                rank.think(0.001)
                rank.record_latency("glance", 0.001)
                rank.add("photos")


def test_shoot(ranks, folders):
    album, spec = ranks.settings(Album), ranks.spec
    assert (spec.workload, spec.model, spec.ranks, spec.scale) == ("album", "holiday", 2, 1)
    assert (spec.direct, spec.parameters["photos"]) == (False, album.photos)
    assert spec.storage.endswith("storebench-data")
    with folders.new("photos", size_bytes=album.photos * album.photo_bytes) as folder:
        outcome = ranks.run(shoot, album=album, folder=folder)
        folder.facts["photos"] = album.photos
    assert outcome.returned == [[0, 2], [1, 2]]
    assert outcome.written_bytes("shoot") == album.photos * album.photo_bytes
    assert outcome.operations("shoot") == album.photos


def test_caption(storage):
    assert storage.keeps_data
    assert storage.location.endswith("album")
    with storage.create("draft") as file:
        file.write(b"by the", 0)
        file.write(data=b" sea", offset=6)
        file.sync()
    storage.rename("draft", "captions/1")
    storage.write("captions/2", b"at home")
    assert storage.list("captions") == ["captions/1", "captions/2"]
    with storage.open("captions/1") as file:
        assert (file.size_bytes, file.read(), file.read(3, 3)) == (10, b"by the sea", b"the")
        assert file.read(offset=7, size_bytes=2) == b"se"
    storage.remove("captions/2")
    assert not storage.exists("captions/2")
    with pytest.raises(storebench.StorageError):
        storage.read("captions/2")


def test_view(ranks, folders):
    album, folder = ranks.settings(Album), folders.find("photos")
    assert folder.facts == {"photos": album.photos}
    outcome = ranks.run(view, folder=folder)
    assert outcome.total("view", "photos") == 2 * album.photos
    assert outcome.read_bytes("view") == 2 * album.photos * album.photo_bytes
    rates = [album.photos / duration_s for duration_s in outcome.durations_s("view")]
    ranks.report("photos_per_s", 2 * album.photos / outcome.duration_s("view"), samples=rates)
