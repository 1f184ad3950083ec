"""A checkpoint's objects, each way, beside s5cmd or rclone, on a SeaweedFS server on loopback.

storebench makes and verifies the data. The peer copies files of the same sizes from and to tmpfs,
all at once, and its time includes its start.

storebench takes reads of 1 MiB or more from the socket straight into its buffer. Through obstore,
reads of 2 MiB cost 0.94 CPU s/GiB in place of 0.71, or 2.75 in place of 1.77 over TLS, and ran at
0.81 times s5cmd. At 512 KiB and below, obstore is the cheaper way.
"""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from benchmarks.checkpoint import GIB, figures_of, one_checkpoint, resolved_spec
from benchmarks.harness import (
    Options,
    Row,
    interleave,
    require_module,
    require_program,
    run,
    scratch,
    warm_memory,
)
from storebench.workloads.checkpointing.layout import checkpoint_bytes, rank_files

# The tests' servers import each other by their bare names.
sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from object_server import Prefix
from seaweed_server import SeaweedServer

TARGET_RATIO = 0.9
SHARE = 0.25
"""Of --scale, because the server keeps every round's objects on tmpfs."""

_FOREIGN = ("AWS_", "S3_", "RCLONE_")


def large_objects(options: Options) -> Iterator[Row]:
    peer = require_program("s5cmd", "rclone")
    require_program("weed")
    require_module("obstore")
    scale = options.scale * SHARE
    spec = resolved_spec(options, scale)
    size_bytes = checkpoint_bytes(spec)
    with scratch(options.tmpfs) as source, SeaweedServer(options.tmpfs) as server:
        for rank in range(spec.ranks):
            for index, file in enumerate(rank_files(spec, rank)):
                (source / f"{rank}-{index}").write_bytes(os.urandom(file.size_bytes))
        environment = client_environment(server)

        def storebench() -> dict[str, float]:
            prefix, served = server.new_prefix(), replace(options, environment=environment)
            with warm_memory(2 * size_bytes, lambda: _has_begun(prefix)):
                return figures_of(one_checkpoint(served, prefix.url, scale))

        def theirs() -> dict[str, float]:
            url = server.new_prefix().url
            with scratch(options.tmpfs) as copy:
                write_s = _copy_s(peer, source, url, environment, 2 * size_bytes)
                read_s = _copy_s(peer, url, copy, environment, size_bytes)
                assert _sizes(copy) == _sizes(source)
            size_gib = sum(_sizes(source).values()) / GIB
            return {"write GiB/s": size_gib / write_s, "read GiB/s": size_gib / read_s}

        ours, found = interleave({"storebench": storebench, peer: theirs}, options.rounds).values()
    for name in found:
        yield Row(name, ours[name], peer, found[name], at_least=TARGET_RATIO)


def client_environment(server: SeaweedServer) -> dict[str, str]:
    """None of the user's endpoints, keys or proxies can reach a client."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_FOREIGN) and not name.upper().endswith("_PROXY")
    }
    aws = server.env()
    rclone = {
        "RCLONE_CONFIG": os.devnull,
        "RCLONE_S3_PROVIDER": "Other",
        "RCLONE_S3_ENDPOINT": server.endpoint,
        "RCLONE_S3_ACCESS_KEY_ID": aws["AWS_ACCESS_KEY_ID"],
        "RCLONE_S3_SECRET_ACCESS_KEY": aws["AWS_SECRET_ACCESS_KEY"],
    }
    return {**kept, **aws, **rclone}


def _copy_s(
    peer: str, source: object, target: object, environment: Mapping[str, str], warm_bytes: int
) -> float:
    if peer == "s5cmd":
        endpoint = f"--endpoint-url={environment['AWS_ENDPOINT_URL']}"
        command = [peer, endpoint, "cp", f"{source}/*", f"{target}/"]
    else:
        places = [str(place).replace("s3://", ":s3:") for place in (source, target)]
        unchecked = ["--ignore-checksum", "--s3-disable-checksum", "--s3-no-check-bucket"]
        command = [peer, "copy", "--transfers=16", *unchecked, *places]
    with warm_memory(warm_bytes, lambda: True):
        pass
    start_s = time.perf_counter()
    run(command, Path.cwd(), environment)
    return time.perf_counter() - start_s


def _has_begun(prefix: Prefix) -> bool:
    time.sleep(0.1)  # Asking takes the server's time.
    return bool(prefix.uploads() or any(name.endswith(".pt") for name in prefix.objects()))


def _sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in folder.iterdir()}
