"""A real tf.data pipeline. TensorFlow reads whole TFRecord files itself, and we read the rest.

The rest is other formats and back ends, direct I/O, random access, and files of which an epoch
needs a part. TensorFlow checks each record's CRC, which finds damage but not a swapped file.
"""

import os
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from storebench.errors import StorageError, StorebenchError
from storebench.ranks.rank import Rank
from storebench.results.records import Tally
from storebench.results.spec import Spec
from storebench.storage.meter import Counts
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.names import namer
from storebench.workloads.training.loaders import frameworks
from storebench.workloads.training.loaders.builtin import reader_for
from storebench.workloads.training.loaders.protocol import Effort
from storebench.workloads.training.settings import TrainingSettings
from storebench.workloads.training.shuffle import EpochPlan

_FRAMING_BYTES = 16
"""Around each record: its length, and a checksum of each."""
_PATHS_AT_ONCE = 256


class TensorFlowLoader(frameworks.FrameworkLoader):
    """The pipeline is traced once. Its elements are a batch's samples and TensorFlow's bytes."""

    def __init__(self, rank: Rank, spec: Spec, dataset: Dataset) -> None:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        self._tf = tf = frameworks.import_framework(rank, "tensorflow", "tensorflow")
        tf.config.set_visible_devices(tf.config.list_physical_devices("CPU"))
        self._rank, self._dataset = rank, dataset
        self._settings = settings = spec.settings(TrainingSettings)
        threads = max(settings.read_threads, 1)
        self._is_native = (
            dataset.shape.format == "tfrecord" and os.path.isabs(spec.storage) and not spec.direct
        )
        self._folder = rank.storage.at(dataset.folder).location
        self._name = namer(dataset)
        self._readers = [reader_for(rank.storage, dataset, settings) for _ in range(threads)]
        self._plan: EpochPlan | None = None
        self._native_files = self._native_samples = 0
        self._busy_s: list[float] = []
        self._error: StorebenchError | None = None
        pipeline = self._fed_batches()
        if self._is_native:
            pipeline = self._native_batches().concatenate(pipeline)
        options = tf.data.Options()
        options.autotune.enabled = False
        # The shared pool has a thread for each core, which would cap the reads in flight.
        options.threading.private_threadpool_size = threads + settings.computation_threads + 1
        self._pipeline = pipeline.prefetch(settings.prefetch).with_options(options)
        rank._meter.note_progress()
        list(self._pipeline)  # With no plan it reads nothing, but loads what an epoch needs.

    def start(self, plan: EpochPlan) -> None:
        self._plan, self._busy_s = plan, []
        self._native_files = plan.whole_files if self._is_native else 0
        self._native_samples = 0
        self._rank._meter.record_streams(min(len(self._readers), plan.part_count))
        self.begin_steps(self._arrivals(iter(self._pipeline), plan), plan.batch)

    def finish(self) -> Effort:
        self.end_steps()
        if not self._native_files:
            spare_bytes = sum(reader.take_spare_bytes() for reader in self._readers)
            return Effort(busy_s=sum(self._busy_s), spare_bytes=spare_bytes)
        self._rank._meter.absorb(Counts(requests={}, operations=Tally(self._native_files)))
        return Effort(busy_s=None, storage_s=0.0)

    def release(self) -> None:
        for reader in self._readers:
            reader.release()

    def close(self) -> None:
        # The iterator is kept: dropping it would wait for its reads.
        self._plan = None

    def _arrivals(self, elements: Any, plan: EpochPlan) -> Iterator[int]:
        try:
            for element in elements:
                if self._error is not None:
                    raise self._error
                samples, size_bytes = element.numpy().tolist()
                if size_bytes:
                    self._count_native(samples, size_bytes)
                yield samples
        except self._tf.errors.OpError:
            self._blame_a_file(plan)
            raise

    def _count_native(self, samples: int, size_bytes: int) -> None:
        """Files are read to their ends, so these bytes are exact. The requests cannot be seen."""
        self._native_samples += samples
        is_verified = self._dataset.origin == "storebench" and self._settings.verify != "none"
        verified = Tally(size_bytes=size_bytes if is_verified else 0)
        read = Tally(size_bytes=size_bytes)
        self._rank._meter.absorb(Counts(requests={"read": read}, operations=verified))
        self._rank.add("untimed_read_bytes", size_bytes)

    def _fed_batches(self) -> Any:
        tf, threads = self._tf, len(self._readers)
        pair = tf.TensorSpec((2,), tf.int64)
        return tf.data.Dataset.range(threads).interleave(
            lambda n: tf.data.Dataset.from_generator(self._feed, args=(n,), output_signature=pair),
            cycle_length=threads,
            num_parallel_calls=threads,
        )

    def _feed(self, number: Any) -> Iterator[tuple[int, int]]:
        if (plan := self._plan) is None:
            return
        first, threads = self._native_files + int(number), len(self._readers)
        arrivals = frameworks.read_share(self._readers[number], plan, first, threads)
        busy_s, resumed_s = 0.0, time.perf_counter()
        try:
            for samples in frameworks.in_batches(arrivals, plan.batch):
                busy_s += time.perf_counter() - resumed_s
                yield samples, 0
                resumed_s = time.perf_counter()
        except StorebenchError as error:
            self._error = error  # TensorFlow would wrap it in pages of its own text.
            yield 0, 0
        self._busy_s.append(busy_s)

    def _native_batches(self) -> Any:
        tf, settings = self._tf, self._settings
        paths = tf.data.Dataset.from_generator(
            self._path_blocks, output_signature=tf.TensorSpec((None,), tf.string)
        )
        records = paths.unbatch().interleave(
            self._records,
            cycle_length=len(self._readers),
            num_parallel_calls=len(self._readers),
        )
        return records.batch(settings.batch).map(
            self._parse, num_parallel_calls=settings.computation_threads or None
        )

    def _records(self, path: Any) -> Any:
        data = self._tf.data
        records = data.TFRecordDataset(path, buffer_size=self._settings.request_bytes)
        expected = self._dataset.shape.samples_per_file
        return records.apply(data.experimental.assert_cardinality(expected))

    def _parse(self, records: Any) -> Any:
        tf = self._tf
        features = {"image": tf.io.FixedLenFeature((), tf.string, default_value="")}
        # Counting the parsed images keeps the parsing from being optimised away.
        images = tf.strings.length(tf.io.parse_example(records, features)["image"])
        samples = tf.math.count_nonzero(images >= 0)
        size_bytes = tf.reduce_sum(tf.cast(tf.strings.length(records), tf.int64) + _FRAMING_BYTES)
        return tf.stack([samples, size_bytes])

    def _paths(self, plan: EpochPlan, start: int, stop: int) -> Iterator[bytes]:
        for part in plan.parts(start, min(stop, self._native_files)):
            yield os.fsencode(f"{self._folder}/{self._name(part.file)}")

    def _path_blocks(self) -> Iterator[list[bytes]]:
        if (plan := self._plan) is not None:
            paths = self._paths(plan, 0, self._native_files)
            while block := list(islice(paths, _PATHS_AT_ONCE)):
                yield block

    def _blame_a_file(self, plan: EpochPlan) -> None:
        """TensorFlow's errors name no file. They come in order, so it is among the next few."""
        reached = self._native_samples // plan.samples_per_file
        margin = 2 * len(self._readers) + plan.batch // plan.samples_per_file + 1
        for path in self._paths(plan, max(reached - margin, 0), reached + margin):
            try:
                for _ in self._records(path).batch(plan.batch).map(self._parse):
                    self._rank._meter.note_progress()
            except self._tf.errors.OpError as error:
                raise StorageError(
                    f"TensorFlow cannot read {os.fsdecode(path)}: {self._cause(error)}. "
                    "Check the storage's health, then write the data again."
                ) from error

    def _cause(self, error: Any) -> str:
        errors, samples = self._tf.errors, self._dataset.shape.samples_per_file
        causes = {
            errors.NotFoundError: "it is missing",
            errors.PermissionDeniedError: "permission is denied",
            errors.DataLossError: "a record is corrupted or cut short",
            errors.InvalidArgumentError: "a record is not an Example with one image",
        }
        if "cardinality" in error.message:
            return f"it does not hold {samples} records"
        return causes.get(type(error)) or str(error.message).rpartition("}}")[2].strip()[:200]
