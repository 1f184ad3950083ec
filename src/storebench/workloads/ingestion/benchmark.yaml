name: ingestion
description: Land many small raw files, then list, read and pack them into training shards.
metrics:
  land_files_per_s: {label: Files landed, unit: files/s, better: higher, headline: true, phase: land}
  pack_files_per_s: {label: Files packed, unit: files/s, better: higher, headline: true, phase: pack}
  land_gib_per_s: {label: Landing rate, unit: GiB/s, better: higher, phase: land}
  pack_read_gib_per_s: {label: Raw read rate, unit: GiB/s, better: higher, phase: pack}
  pack_write_gib_per_s: {label: Shard write rate, unit: GiB/s, better: higher, phase: pack}
  list_files_per_s: {label: Files listed and sized, unit: files/s, better: higher, phase: pack}
  output_ratio: {label: Output-to-input ratio, phase: pack}
  raw_files: {label: Raw files, phase: land}
  raw_gib: {label: Raw size, unit: GiB, phase: land}
  create_p50_ms: {label: create p50, unit: ms, better: lower, phase: land}
  create_p99_ms: {label: create p99, unit: ms, better: lower, phase: land}
  fsync_p50_ms: {label: fsync p50, unit: ms, better: lower, phase: land}
  fsync_p99_ms: {label: fsync p99, unit: ms, better: lower, phase: land}
  list_p50_ms: {label: list p50, unit: ms, better: lower, phase: pack}
  list_p99_ms: {label: list p99, unit: ms, better: lower, phase: pack}
  stat_p50_ms: {label: stat p50, unit: ms, better: lower, phase: pack}
  stat_p99_ms: {label: stat p99, unit: ms, better: lower, phase: pack}
  open_p50_ms: {label: open p50, unit: ms, better: lower, phase: pack}
  open_p99_ms: {label: open p99, unit: ms, better: lower, phase: pack}
  rename_p50_ms: {label: rename p50, unit: ms, better: lower, phase: pack}
  rename_p99_ms: {label: rename p99, unit: ms, better: lower, phase: pack}
