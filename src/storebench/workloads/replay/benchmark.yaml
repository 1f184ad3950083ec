name: replay
description: Repeat the calls of a traced job, and say how faithful that was.
metrics:
  # The calls replayed, divided by the time of the whole replay, pauses included.
  operations_per_s: {label: Operation rate, unit: /s, better: higher, headline: true, phase: replay}
  # The bytes read, divided by the time of the whole replay, pauses included.
  read_gib_per_s: {label: Read rate, unit: GiB/s, better: higher, headline: true, phase: replay}
  # The bytes written, divided by the time of the whole replay, pauses included.
  write_gib_per_s: {label: Write rate, unit: GiB/s, better: higher, phase: replay}
  # The time that the replay took.
  elapsed_s: {label: Elapsed time, unit: s, better: lower, phase: replay}
  # The replay's time divided by the traced job's. Below 1, the replay was faster.
  elapsed_ratio: {label: Time against the source, headline: true, phase: replay}
  # The share of the trace's calls that was replayed and not skipped.
  operations_ratio: {label: Operations against the source, headline: true, phase: replay}
  # The bytes read, divided by those that the trace calls for after scale and copies.
  read_bytes_ratio: {label: Bytes read against the source, phase: replay}
  # The bytes written, divided by those that the trace calls for after scale and copies.
  written_bytes_ratio: {label: Bytes written against the source, phase: replay}
  # The number of calls that were replayed, over all copies.
  operations: {label: Operations replayed, phase: replay}
  # The number of calls that were left out. Each [reason](replay-calls.md) is a metric too.
  skipped: {label: Operations skipped, phase: replay}
  # The number of calls that were replayed in another form. Each [reason](replay-calls.md) is a
  # metric too.
  emulated: {label: Operations emulated, phase: replay}
  # The number of lines or records of the trace that could not be read.
  dropped_lines: {label: Unreadable lines in the trace, phase: replay}
  # The median latency of a read.
  read_p50_ms: {label: read p50, unit: ms, better: lower, phase: replay}
  # The P99 latency of a read.
  read_p99_ms: {label: read p99, unit: ms, better: lower, phase: replay}
  # The median latency of a write.
  write_p50_ms: {label: write p50, unit: ms, better: lower, phase: replay}
  # The P99 latency of a write.
  write_p99_ms: {label: write p99, unit: ms, better: lower, phase: replay}
  # The median latency of opening a file.
  open_p50_ms: {label: open p50, unit: ms, better: lower, phase: replay}
  # The P99 latency of opening a file.
  open_p99_ms: {label: open p99, unit: ms, better: lower, phase: replay}
  # The median latency of a sync.
  fsync_p50_ms: {label: fsync p50, unit: ms, better: lower, phase: replay}
  # The P99 latency of a sync.
  fsync_p99_ms: {label: fsync p99, unit: ms, better: lower, phase: replay}
  # The median latency of looking a name up.
  stat_p50_ms: {label: stat p50, unit: ms, better: lower, phase: replay}
  # The P99 latency of looking a name up.
  stat_p99_ms: {label: stat p99, unit: ms, better: lower, phase: replay}
  # The median time by which a call started late, with `replay.mode=schedule`.
  lateness_p50_ms: {label: lateness p50, unit: ms, better: lower, phase: replay}
  # The P99 of the time by which a call started late, with `replay.mode=schedule`.
  lateness_p99_ms: {label: lateness p99, unit: ms, better: lower, phase: replay}
