name: checkpointing
description: Save and restore the sharded checkpoints of a large language model.
metrics:
  write_gib_per_s: {label: Write rate, unit: GiB/s, better: higher, headline: true, phase: write}
  read_gib_per_s: {label: Read rate, unit: GiB/s, better: higher, headline: true, phase: read}
  writes: {label: Checkpoints written, phase: write}
  write_s: {label: Time per write, unit: s, better: lower, phase: write}
  blocked_s: {label: Time blocked, unit: s, better: lower, phase: write, optional: true}
  blocked_wait_s: {label: Blocked by the previous save, unit: s, better: lower, phase: write, optional: true}
  blocked_staging_s: {label: Blocked by staging, unit: s, better: lower, phase: write, optional: true}
  durable_s: {label: Time until durable, unit: s, better: lower, phase: write, optional: true}
  commit_s: {label: Time per commit, unit: s, better: lower, phase: write, optional: true}
  delete_s: {label: Time per deletion, unit: s, better: lower, phase: write, optional: true}
  write_gib_per_s_rank0: {label: Write rate by rank 0, unit: GiB/s, better: higher, phase: write}
  write_s_rank0: {label: Time per write by rank 0, unit: s, better: lower, phase: write}
  write_p50_ms: {label: Write request p50, unit: ms, better: lower, phase: write}
  write_p95_ms: {label: Write request p95, unit: ms, better: lower, phase: write}
  write_p99_ms: {label: Write request p99, unit: ms, better: lower, phase: write}
  fsync_p50_ms: {label: fsync p50, unit: ms, better: lower, phase: write}
  fsync_p99_ms: {label: fsync p99, unit: ms, better: lower, phase: write}
  reads: {label: Checkpoints read, phase: read}
  read_s: {label: Time per read, unit: s, better: lower, phase: read}
  read_amplification: {label: Read amplification, unit: x, better: lower, phase: read, optional: true}
  read_gib_per_s_rank0: {label: Read rate by rank 0, unit: GiB/s, better: higher, phase: read}
  read_s_rank0: {label: Time per read by rank 0, unit: s, better: lower, phase: read}
  read_p50_ms: {label: Read request p50, unit: ms, better: lower, phase: read}
  read_p95_ms: {label: Read request p95, unit: ms, better: lower, phase: read}
  read_p99_ms: {label: Read request p99, unit: ms, better: lower, phase: read}
  checkpoint_gib: {label: Checkpoint size, unit: GiB, phase: write}
