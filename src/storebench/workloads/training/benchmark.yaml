name: training
description: Feed emulated accelerators from a dataset, and see how busy they stay.
metrics:
  max_accelerators: {label: Most accelerators, better: higher, headline: true, phase: train}
  au_percent: {label: AU, unit: "%", better: higher, headline: true, phase: train}
  samples_per_s: {label: Samples, unit: /s, better: higher, headline: true, phase: train}
  read_gib_per_s: {label: Read rate, unit: GiB/s, better: higher, headline: true, phase: train}
  au_percent_official: {label: Official AU, unit: "%", better: higher, phase: train}
  samples_per_s_official: {label: Official samples, unit: /s, better: higher, phase: train}
  read_gib_per_s_official: {label: Official read rate, unit: GiB/s, better: higher, phase: train}
  needed_gib_per_s: {label: Each accelerator needs, unit: GiB/s, phase: train}
  read_amplification: {label: Read amplification, unit: x, better: lower, phase: train, optional: true}
  used_gib: {label: Used per epoch, unit: GiB, phase: train, optional: true}
  datagen_gib_per_s: {label: Generation rate, unit: GiB/s, better: higher, phase: datagen}
  dataset_gib: {label: Dataset size, unit: GiB, phase: train}
  measured_runs: {label: Measured runs, phase: train}
  steps_per_epoch: {label: Steps per epoch, phase: train}
  samples_per_epoch: {label: Samples per epoch, phase: train}
  samples_left_over: {label: Samples left over, phase: train}
  step_wait_p50_ms: {label: Step wait p50, unit: ms, better: lower, phase: train}
  step_wait_p95_ms: {label: Step wait p95, unit: ms, better: lower, phase: train}
  step_wait_p99_ms: {label: Step wait p99, unit: ms, better: lower, phase: train}
  read_p50_ms: {label: Read request p50, unit: ms, better: lower, phase: train}
  read_p95_ms: {label: Read request p95, unit: ms, better: lower, phase: train}
  read_p99_ms: {label: Read request p99, unit: ms, better: lower, phase: train}
  checkpoint_s: {label: Time per checkpoint, unit: s, better: lower, phase: train}
  blocked_s: {label: Time blocked, unit: s, better: lower, phase: train, optional: true}
  blocked_wait_s: {label: Blocked by the previous save, unit: s, better: lower, phase: train, optional: true}
  blocked_staging_s: {label: Blocked by staging, unit: s, better: lower, phase: train, optional: true}
  durable_s: {label: Time until durable, unit: s, better: lower, phase: train, optional: true}
  commit_s: {label: Time per commit, unit: s, better: lower, phase: train, optional: true}
  delete_s: {label: Time per deletion, unit: s, better: lower, phase: train, optional: true}
