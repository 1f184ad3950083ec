name: ingestion
description: Land many small raw files, then list, read and pack them into training shards.
metrics:
  # The raw files that were written, divided by the slowest rank's time. Both are summed over the
  # repeats.
  land_files_per_s: {label: Files landed, unit: files/s, better: higher, headline: true, phase: land}
  # The raw files that were packed into shards, divided by the slowest rank's time. That time
  # includes the emulated transform and the writing of the shards.
  pack_files_per_s: {label: Files packed, unit: files/s, better: higher, headline: true, phase: pack}
  # The bytes of raw files that were written, divided by the time of the landing.
  land_gib_per_s: {label: Landing rate, unit: GiB/s, better: higher, phase: land}
  # The bytes of raw files that were read, divided by the whole time of the packing.
  pack_read_gib_per_s: {label: Raw read rate, unit: GiB/s, better: higher, phase: pack}
  # The bytes of shards that were written, divided by the whole time of the packing.
  pack_write_gib_per_s: {label: Shard write rate, unit: GiB/s, better: higher, phase: pack}
  # The raw files whose name and size were checked, divided by the slowest rank's time. It is null
  # on `null://`, which has nothing to list.
  list_files_per_s: {label: Files listed and sized, unit: files/s, better: higher, phase: pack}
  # The bytes that the packing wrote, including the format's framing and index files, divided by the
  # bytes that it read.
  output_ratio: {label: Output-to-input ratio, phase: pack}
  # The number of raw files that one repeat landed.
  raw_files: {label: Raw files, phase: land}
  # The total size of the raw files that one repeat landed.
  raw_gib: {label: Raw size, unit: GiB, phase: land}
  # The median time of creating one raw file. It is null on object storage, which has no such
  # request.
  create_p50_ms: {label: create p50, unit: ms, better: lower, phase: land}
  # The P99 of the time of creating one raw file.
  create_p99_ms: {label: create p99, unit: ms, better: lower, phase: land}
  # The median time of syncing one raw file.
  fsync_p50_ms: {label: fsync p50, unit: ms, better: lower, phase: land}
  # The P99 of the time of syncing one raw file.
  fsync_p99_ms: {label: fsync p99, unit: ms, better: lower, phase: land}
  # The median time of listing one shard's folder of raw files.
  list_p50_ms: {label: list p50, unit: ms, better: lower, phase: pack}
  # The P99 of the time of listing one shard's folder of raw files.
  list_p99_ms: {label: list p99, unit: ms, better: lower, phase: pack}
  # The median time of asking for one raw file's size.
  stat_p50_ms: {label: stat p50, unit: ms, better: lower, phase: pack}
  # The P99 of the time of asking for one raw file's size.
  stat_p99_ms: {label: stat p99, unit: ms, better: lower, phase: pack}
  # The median time of opening one file while packing, including the few opens that create shards.
  # It is null on object storage, which has no such request.
  open_p50_ms: {label: open p50, unit: ms, better: lower, phase: pack}
  # The P99 of the time of opening one file while packing.
  open_p99_ms: {label: open p99, unit: ms, better: lower, phase: pack}
  # The median time of renaming one finished shard or its index file. In an object store, a rename
  # is a copy and a deletion.
  rename_p50_ms: {label: rename p50, unit: ms, better: lower, phase: pack}
  # The P99 of the time of renaming one finished shard or its index file.
  rename_p99_ms: {label: rename p99, unit: ms, better: lower, phase: pack}
