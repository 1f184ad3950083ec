"""The program that the launcher starts as each rank. It runs the controller's calls."""

import contextlib
import os
import queue
import socket
import sys
import threading
import traceback

import msgspec
from msgspec.structs import replace

from storebench._version import VERSION
from storebench.errors import StorebenchError
from storebench.inputs.utf8 import escaped
from storebench.ranks import functions, import_path, numa, protocol, shared_memory
from storebench.ranks.contention import note_ending_thread
from storebench.ranks.cores import format_list, given_cores
from storebench.ranks.host import describe_host, peak_memory_bytes
from storebench.ranks.lease import PULSE, granted_lease
from storebench.ranks.monitor import Monitor
from storebench.ranks.rank import Activity, Rank
from storebench.ranks.waking import limit_timer_slack
from storebench.results.records import Host
from storebench.storage import lanes, ledger
from storebench.storage.backends import open_backend
from storebench.storage.surroundings.survey import survey


def main() -> None:
    # Whatever a workload prints goes to the log, and cannot break an event line.
    events_fd = os.dup(1)
    os.dup2(2, 1)
    lease = granted_lease()
    if fault := shared_memory.fit_rank():
        event = protocol.encode(protocol.Raised(0, fault))
        os.write(events_fd, b"%s%s\n" % (protocol.EVENT_PREFIX, event))
        sys.exit(1)
    from storebench.ranks.world import World

    host_name = socket.gethostname()
    limit_timer_slack()
    world = World(host_name, format_list(given_cores()))
    neighbours = tuple(world.cpu_lists)
    leads_host = neighbours[0] == world.rank
    nodes = numa.place(world.rank, world.cpu_lists)
    lanes.follow_threads(note_ending_thread)
    activity = Activity(world)
    monitor = Monitor(activity, events_fd, host_name if leads_host else None, lease)
    host = replace(describe_host(neighbours), numa_nodes=nodes) if leads_host else None
    monitor.start()
    monitor.send(protocol.Hello(world.rank, world.size, VERSION, host))
    commands: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    if world.rank == 0:
        reader = threading.Thread(target=_read_commands, args=(commands, monitor), daemon=True)
        reader.start()
        activity.counters.own_threads.append(reader.native_id or 0)
    while True:
        world.waiting = True
        data = world.broadcast(commands.get() if world.rank == 0 else b"")
        command = protocol.decode_command(data)
        if isinstance(command, protocol.Exit):
            break
        outcome = _call(command, activity, monitor, host)
        monitor.sample_host()
        monitor.send(activity.beat())
        monitor.send(outcome)
    monitor.finish()
    world.finalize()
    sys.stdout.flush()
    os._exit(0)  # A thread that a workload left running must not keep the job alive.


def _read_commands(commands: queue.SimpleQueue[bytes], monitor: Monitor) -> None:
    """Each line is a piece of a command, and an empty line ends it."""
    pieces: list[bytes] = []
    with open(0, "rb", closefd=False) as lines:
        for line in lines:
            if line == PULSE:
                if monitor.lease is not None:
                    monitor.lease.renew()
            elif line == b"\n":
                commands.put(b"".join(pieces))
                pieces = []
            else:
                pieces.append(line[:-1])
                monitor.send(protocol.Ack())
    monitor.hang_up()


def _call(
    call: protocol.Call, activity: Activity, monitor: Monitor, led: Host | None
) -> protocol.Event:
    """Run one call. `led` is this rank's host if it is the first rank there, and else None."""
    index = activity.world.rank
    try:
        import_path.adopt(call.function.import_path)  # A back end may lie there too.
        backend = open_backend(call.location, direct=call.direct, rank=index)
        monitor.on_stop = backend.abandon_all
        if led and call.survey is not None:
            around = survey(backend, call.survey, activity.world.size)
            monitor.send(protocol.Surveyed(led.name, call.survey, around))
        function = functions.load(call.function)
        arguments = functions.decode_arguments(function, call.arguments)
        libraries = functions.library_use(function)
        rank = Rank(
            activity, backend, call.folder, monitor.send, call.traced, call.in_order, libraries
        )
        with ledger.kept() if libraries else contextlib.nullcontext():
            value = function(rank, **arguments)
        rank._blocks.require_closed()
        return protocol.Returned(index, msgspec.Raw(protocol.encode(value)), peak_memory_bytes())
    except BaseException as error:
        traceback.print_exc()
        with contextlib.suppress(Exception):
            monitor.on_stop()
        if isinstance(error, StorebenchError):
            return protocol.Raised(index, escaped(str(error)))
        inner = error.__traceback__.tb_next if error.__traceback__ else None
        lines = traceback.format_exception(type(error), error, inner)
        message = f"{type(error).__name__}: {error}\n\n{''.join(lines)}"
        return protocol.Raised(index, escaped(message))
    finally:
        sys.stdout.flush()


if __name__ == "__main__":
    main()
