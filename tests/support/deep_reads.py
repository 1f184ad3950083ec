"""An epoch of the built-in loader at a queue depth, without ranks."""

from contextlib import closing
from datetime import UTC, datetime
from time import perf_counter
from types import SimpleNamespace

from msgspec.structs import asdict

from storebench.results.records import Window
from storebench.results.spec import Spec
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage
from storebench.workloads.datasets.samples import group_samples
from storebench.workloads.training.loaders.builtin import BuiltinLoader
from storebench.workloads.training.sample_order import SamplePlan


class DeepReads:
    def __init__(self, location, dataset, depth, *, direct=True, batch=16, **reader):
        shape = dataset.shape
        reader = {"access": "pread", "queue_depth": depth, "batch_size": batch, **reader}
        parameters = {f"reader.{key}": value for key, value in reader.items()}
        parameters |= {"dataset.format": shape.format, "dataset.record_length_bytes": 1}
        parameters["train.computation_time"] = 0
        self.backend, self.meter = open_backend(str(location), direct=direct), Meter()
        rank = SimpleNamespace(storage=Storage(self.backend, self.meter), _meter=self.meter)
        spec = Spec(workload="training", model="test", ranks=1, parameters=parameters)
        self.loader = BuiltinLoader(rank, spec, dataset)
        self.plan = SamplePlan(
            files=shape.files,
            samples_per_file=shape.samples_per_file,
            batch=batch,
            steps=shape.files * shape.samples_per_file // batch,
            rank=0,
            ranks=1,
            file_key=None,
            order_key="order",
            group_samples=group_samples(shape),
        )

    def epoch(self, after_step=lambda: None):
        start_s = perf_counter()
        with closing(self.loader) as loader:
            loader.start(self.plan)
            for _ in range(self.plan.steps):
                loader.next_batch()
                loader.refill()
                after_step()
            loader.finish()
        duration_s, seen = perf_counter() - start_s, self.meter.finish(self.backend)
        loader.release()
        times = {"started_at": datetime.now(UTC), "start_monotonic_s": 0, "duration_s": duration_s}
        return Window(name="epoch", **times, **asdict(seen))
