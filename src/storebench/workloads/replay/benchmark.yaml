name: replay
description: Repeat the calls of a traced job, and say how faithful that was.
metrics:
  operations_per_s: {label: Operation rate, unit: /s, better: higher, headline: true, phase: replay}
  read_gib_per_s: {label: Read rate, unit: GiB/s, better: higher, headline: true, phase: replay}
  write_gib_per_s: {label: Write rate, unit: GiB/s, better: higher, phase: replay}
  elapsed_s: {label: Elapsed time, unit: s, better: lower, phase: replay}
  elapsed_ratio: {label: Time against the source, headline: true, phase: replay}
  operations_ratio: {label: Operations against the source, headline: true, phase: replay}
  read_bytes_ratio: {label: Bytes read against the source, phase: replay}
  written_bytes_ratio: {label: Bytes written against the source, phase: replay}
  operations: {label: Operations replayed, phase: replay}
  skipped: {label: Operations skipped, phase: replay}
  emulated: {label: Operations emulated, phase: replay}
  dropped_lines: {label: Unreadable lines in the trace, phase: replay}
  read_p50_ms: {label: read p50, unit: ms, better: lower, phase: replay}
  read_p99_ms: {label: read p99, unit: ms, better: lower, phase: replay}
  write_p50_ms: {label: write p50, unit: ms, better: lower, phase: replay}
  write_p99_ms: {label: write p99, unit: ms, better: lower, phase: replay}
  open_p50_ms: {label: open p50, unit: ms, better: lower, phase: replay}
  open_p99_ms: {label: open p99, unit: ms, better: lower, phase: replay}
  fsync_p50_ms: {label: fsync p50, unit: ms, better: lower, phase: replay}
  fsync_p99_ms: {label: fsync p99, unit: ms, better: lower, phase: replay}
  stat_p50_ms: {label: stat p50, unit: ms, better: lower, phase: replay}
  stat_p99_ms: {label: stat p99, unit: ms, better: lower, phase: replay}
  lateness_p50_ms: {label: lateness p50, unit: ms, better: lower, phase: replay}
  lateness_p99_ms: {label: lateness p99, unit: ms, better: lower, phase: replay}
