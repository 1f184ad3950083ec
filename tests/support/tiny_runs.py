"""The options that make each suite's run as short as it can be."""

from product import counts


def parameters(*pairs):
    return tuple(f"--sb-param={pair}" for pair in pairs)


TINY_OPTIONS = {
    "checkpointing": ("--sb-ranks=1", "--sb-scale=0.00002", *counts(2, 2)),
    "training": (
        *("--sb-ranks=1", "--sb-scale=1"),
        *parameters("dataset.num_files_train=6", "dataset.record_length_bytes=40000"),
        *parameters("dataset.record_length_bytes_stdev=0", "reader.batch_size=2"),
        *parameters("train.computation_time=0.001", "train.epochs=1"),
    ),
    "ingestion": ("--sb-ranks=1", *parameters("raw.files=8", "shards.raw_files=4")),
    "inference": (
        *("--sb-ranks=1", "--sb-scale=0.00002"),
        *parameters("load.repeats=1", "kv.repeats=2", "kv.requests=20", "kv.requests_per_s=500"),
    ),
    "vector": (
        "--sb-ranks=1",
        *parameters("vector.count=300", "vector.search_list=10"),
        *parameters("vector.queries=10", "vector.repeats=2"),
    ),
    "replay": ("--sb-ranks=1", "--sb-model=nlp", "--sb-scale=0.01", *parameters("replay.speed=0")),
    "pipeline": (
        "--sb-scale=0.00002",
        *parameters("run.repeats=2", "kv.repeats=1", "kv.requests=6", "kv.requests_per_s=200"),
        *parameters("train.computation_time=0.005", "load.repeats=1"),
    ),
}


def tiny(product, suite, *options, **how):
    return product.suite(suite, *TINY_OPTIONS[suite], *options, **how)


def passes(product, suite, *options, **how):
    done = tiny(product, suite, *options, **how)
    assert done.returncode == 0, done.output
    return done
