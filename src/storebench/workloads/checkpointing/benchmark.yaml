name: checkpointing
description: Save and restore the sharded checkpoints of a large language model.
metrics:
  # The bytes of all checkpoints, divided by the time that writing them took. A checkpoint's time is
  # that of its slowest rank, fsync included.
  write_gib_per_s: {label: Write rate, unit: GiB/s, better: higher, headline: true, phase: write}
  # The bytes of all checkpoints, divided by the time that the slowest rank took to read each. In
  # the `dcp` layout, a byte that is read several times counts once here, so the progress line shows
  # a higher rate.
  read_gib_per_s: {label: Read rate, unit: GiB/s, better: higher, headline: true, phase: read}
  # The number of checkpoints that every rank finished writing.
  writes: {label: Checkpoints written, phase: write}
  # The mean time to write one checkpoint, without any staging, commit or deletion.
  write_s: {label: Time per write, unit: s, better: lower, phase: write}
  # The mean time for which one checkpoint stops training. For an ordinary save, that is the write,
  # the commit and the deletion. For a background save, it is the wait for the previous save plus
  # the staging, on the rank where that sum is largest.
  blocked_s: {label: Time blocked, unit: s, better: lower, phase: write, optional: true}
  # The part of `blocked_s` that is spent waiting for the previous background save, including its
  # commit and deletion. The first checkpoint has no such wait, and the run's wait for the last save
  # is not counted. It is null without `checkpoint.async`.
  blocked_wait_s: {label: Blocked by the previous save, unit: s, better: lower, phase: write, optional: true}
  # The part of `blocked_s` that is spent copying the checkpoint in memory, which does not depend on
  # the storage. It is null without `checkpoint.async`.
  blocked_staging_s: {label: Blocked by staging, unit: s, better: lower, phase: write, optional: true}
  # The mean time from when training asks for a checkpoint until all of it is written and committed.
  # For a background save, that includes the wait and the staging.
  durable_s: {label: Time until durable, unit: s, better: lower, phase: write, optional: true}
  # The mean time to rename a checkpoint's folder. It is null without `checkpoint.commit=rename`.
  commit_s: {label: Time per commit, unit: s, better: lower, phase: write, optional: true}
  # The mean time to delete one old checkpoint, one file after another. In an object store, each
  # file takes a HEAD and a DELETE request. It is null if `checkpoint.keep` deleted none.
  delete_s: {label: Time per deletion, unit: s, better: lower, phase: write, optional: true}
  # The write rate as MLPerf Storage reports it: the mean of each checkpoint's size divided by rank
  # 0's time. It is too high when other ranks are slower than rank 0.
  write_gib_per_s_rank0: {label: Write rate by rank 0, unit: GiB/s, better: higher, phase: write}
  # The mean time that rank 0 took to write its part of one checkpoint.
  write_s_rank0: {label: Time per write by rank 0, unit: s, better: lower, phase: write}
  # The median time of one write request.
  write_p50_ms: {label: Write request p50, unit: ms, better: lower, phase: write}
  # The P95 of the time of one write request.
  write_p95_ms: {label: Write request p95, unit: ms, better: lower, phase: write}
  # The P99 of the time of one write request.
  write_p99_ms: {label: Write request p99, unit: ms, better: lower, phase: write}
  # The median time of one fsync.
  fsync_p50_ms: {label: fsync p50, unit: ms, better: lower, phase: write}
  # The P99 of the time of one fsync.
  fsync_p99_ms: {label: fsync p99, unit: ms, better: lower, phase: write}
  # The number of checkpoints that every rank finished reading.
  reads: {label: Checkpoints read, phase: read}
  # The mean time that the slowest rank took to read one checkpoint.
  read_s: {label: Time per read, unit: s, better: lower, phase: read}
  # In the `dcp` layout, the bytes that all ranks read, divided by the size of the checkpoint. With
  # N ranks saving and M loading, it is near (N + M - gcd(N, M)) / N, plus the metadata and the
  # small reads. The storage may see less, because the ranks of one host share its page cache.
  read_amplification: {label: Read amplification, unit: x, better: lower, phase: read, optional: true}
  # The read rate as MLPerf Storage reports it: the mean of each checkpoint's size divided by rank
  # 0's time.
  read_gib_per_s_rank0: {label: Read rate by rank 0, unit: GiB/s, better: higher, phase: read}
  # The mean time that rank 0 took to read its part of one checkpoint.
  read_s_rank0: {label: Time per read by rank 0, unit: s, better: lower, phase: read}
  # The median time of one read request.
  read_p50_ms: {label: Read request p50, unit: ms, better: lower, phase: read}
  # The P95 of the time of one read request.
  read_p95_ms: {label: Read request p95, unit: ms, better: lower, phase: read}
  # The P99 of the time of one read request.
  read_p99_ms: {label: Read request p99, unit: ms, better: lower, phase: read}
  # The size of one checkpoint, summed over the ranks that ran.
  checkpoint_gib: {label: Checkpoint size, unit: GiB, phase: write}
