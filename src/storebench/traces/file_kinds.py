"""What a file's name says about its part in a job."""

import re
from posixpath import splitext

FORMAT_BY_SUFFIX = {
    suffix: name
    for name, suffixes in {
        "jpeg": ".jpg .jpeg .png .webp",
        "npz": ".npz",
        "npy": ".npy",
        "hdf5": ".h5 .hdf5",
        "parquet": ".parquet",
        "tfrecord": ".tfrecord .tfrecords",
        "tar": ".tar",
        "arrow": ".arrow .feather",
    }.items()
    for suffix in suffixes.split()
}
TENSOR_SUFFIXES = frozenset((".pt", ".pth", ".safetensors", ".gguf", ".onnx"))
"""Usual for a model's weights, though samples may have them too."""

_CODE = re.compile(
    r"^/(proc|sys|dev(?!/shm)|etc|usr/(lib\w*|share)|var/cache)/|(^|/)(site|dist)-packages/"
    r"|(^|/)lib/python\d|\.(py[cid]?|so(\.\d+)*|so\.cache)$"
)
_SETTINGS = re.compile(r"\.(json|ya?ml|toml|cfg|ini|log|out|err|pfw)(\.\d+)?$|\.tfevents\.")
_CHECKPOINT = re.compile(
    r"(checkpoint|ckpt|snapshot)[^/]*(/[^/]+){0,2}$|\.distcp$"
    r"|(^|/)(global_?step|step|iter|epoch)[-_=]?\d[^/]*(/[^/]+){0,2}$"
    r"|(^|[/_.-])(model|optim|optimizer|weights|consolidated)([_.-][^/]*)?$"
)
_ONLY_SAMPLES = ("jpeg", "parquet", "tfrecord", "arrow")
_NUMBER = re.compile(r"\d+")


def is_code(path: str) -> bool:
    """Programs, libraries and the system's own files."""
    return _CODE.search(path) is not None


def data_suffix(path: str) -> str | None:
    """None for code, settings and logs. Shards that end in their number share one suffix."""
    if is_code(path) or _SETTINGS.search(path):
        return None
    suffix = re.match(r"(\.[a-z][a-z0-9]{0,15})?", splitext(path)[1].lower())
    return suffix[0] if suffix else ""


def is_named_as_checkpoint(path: str, suffix: str | None) -> bool:
    if FORMAT_BY_SUFFIX.get(suffix or "") in _ONLY_SAMPLES:
        return False
    return _CHECKPOINT.search(path.lower()) is not None


def pattern_of(path: str) -> str:
    """The same for names that differ only in their numbers."""
    return _NUMBER.sub("#", path)
