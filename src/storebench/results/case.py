"""What makes two runs the same case."""

from typing import Any, NamedTuple

from storebench.results.spec import NULL_STORAGE, Role, Spec


class CaseKey(NamedTuple):
    """The fields go from coarse to fine. A gate ignores `place`, since it compares storages."""

    work: tuple[Any, ...]
    place: tuple[str, str]
    settings: str


def case_key(spec: Spec) -> CaseKey:
    work = (spec.origin, spec.workload, spec.model, spec.accelerator, spec.ranks, spec.scale)
    settings = sorted(deciding_settings(spec).items()), spec.shared_client
    return CaseKey((*work, spec.edition), (spec.system, spec.storage), repr(settings))


def deciding_settings(spec: Spec) -> dict[str, Any]:
    """All that shapes the data or the load, under the names that messages use."""
    # A file that ships with storebench is the same in every install.
    files = {
        key: spec.digests.get(key) or str(path).rpartition("/storebench/suites/")[2]
        for key, path in spec.with_roles(Role.FILE).items()
    }
    return {
        "the workload's version": spec.version,
        "model": spec.model,
        "accelerator": spec.accelerator,
        "scale": spec.scale,
        "ranks": spec.ranks,
        "direct I/O": spec.direct,
        "null storage": spec.storage == NULL_STORAGE,
        **spec.with_roles(Role.DATA, Role.SIZE, Role.LOAD),
        **files,
    }
