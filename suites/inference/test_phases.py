"""A model is published once, loaded by every replica at the same time, and then served."""

from functools import partial

from storebench import Folders, Ranks
from storebench.workloads.inference.coldstart.phases import confirm_model, load, publish
from storebench.workloads.inference.coldstart.published import facts_of, misfit, weights_folder
from storebench.workloads.inference.definition import WORKLOAD as WORKLOAD
from storebench.workloads.inference.kv.search import serve_requests
from storebench.workloads.inference.kv.sizing import plan_kv


def test_publish(ranks: Ranks, folders: Folders) -> None:
    facts = facts_of(ranks.spec)
    with folders.new(weights_folder(ranks.spec), size_bytes=facts["model_bytes"]) as new:
        ranks.run(publish, spec=ranks.spec, folder=new.name, seed=new.id)
        ranks.run(confirm_model, spec=ranks.spec, folder=new.name)
        new.facts.update(facts)


def test_load(ranks: Ranks, folders: Folders) -> None:
    name = weights_folder(ranks.spec)
    found = folders.find(name, misfit=partial(misfit, ranks.spec))
    ranks.run(load, spec=ranks.spec, folder=found.name, seed=found.id)


def test_serve(ranks: Ranks, folders: Folders) -> None:
    with folders.new("kv", size_bytes=plan_kv(ranks.spec).storage_bytes) as cache:
        serve_requests(ranks.run, ranks.spec, cache.name)
