name: training
description: Feed emulated accelerators from a dataset, and see how busy they stay.
metrics:
  # The most accelerators that held the AU floor in a search with `--sb-find-max`. It is null if the
  # samples or the checkpoints between steps were shrunk, or if step 1 did so much of the reading
  # that the AU with it is under two thirds of the floor. Such a search gives `max_trial_ranks`
  # instead, which only serves to compare trials.
  max_accelerators: {label: Most accelerators, better: higher, headline: true, phase: train}
  # Accelerator utilization: the compute time over the epoch's time, with step 1 left out of both.
  # Sleeping for longer than the model's compute time counts as idle. It is the mean over ranks,
  # then epochs, then measured runs.
  au_percent: {label: AU, unit: "%", better: higher, headline: true, phase: train}
  # The samples delivered to all ranks, over the slowest rank's time for the whole epoch.
  samples_per_s: {label: Samples, unit: /s, better: higher, headline: true, phase: train}
  # The bytes that all readers asked for, over the slowest rank's time for the whole epoch. Bytes
  # that the kernel's read-ahead added do not count.
  read_gib_per_s: {label: Read rate, unit: GiB/s, better: higher, headline: true, phase: train}
  # The AU by the official tool's formula, which counts all measured sleep as compute. It is never
  # below `au_percent`.
  au_percent_official: {label: Official AU, unit: "%", better: higher, phase: train}
  # The official tool's rate, which is the sum of the ranks' own rates without the time of step 1.
  # It counts one step fewer than were taken in edition 3.0, and two fewer in 2.0.
  samples_per_s_official: {label: Official samples, unit: /s, better: higher, phase: train}
  # `samples_per_s_official` times the configured sample size, whatever was really read.
  read_gib_per_s_official: {label: Official read rate, unit: GiB/s, better: higher, phase: train}
  # The read rate at which one accelerator would never wait: the bytes read over the nominal compute
  # time.
  needed_gib_per_s: {label: Each accelerator needs, unit: GiB/s, phase: train}
  # The bytes fetched from the storage over the bytes that the samples needed. It is null where the
  # fetched bytes cannot be seen. It is a headline under random access.
  read_amplification: {label: Read amplification, unit: x, better: lower, phase: train, optional: true}
  # The size of the samples that one epoch used, with their format's framing. Multiply it by
  # `read_amplification` to get what the storage delivered.
  used_gib: {label: Used per epoch, unit: GiB, phase: train, optional: true}
  # The bytes that the generation wrote, over its slowest rank's time.
  datagen_gib_per_s: {label: Generation rate, unit: GiB/s, better: higher, phase: datagen}
  # The size of the dataset's data files.
  dataset_gib: {label: Dataset size, unit: GiB, phase: train}
  # The number of runs that the figures are a mean of. A warm-up run is not among them.
  measured_runs: {label: Measured runs, phase: train}
  # The steps that each rank took in an epoch.
  steps_per_epoch: {label: Steps per epoch, phase: train}
  # The samples that all ranks together took in an epoch.
  samples_per_epoch: {label: Samples per epoch, phase: train}
  # The samples that an epoch did not deliver, because it takes only whole batches or had a limit on
  # its steps.
  samples_left_over: {label: Samples left over, phase: train}
  # The median time that a step waited for its batch. Step 1 is left out.
  step_wait_p50_ms: {label: Step wait p50, unit: ms, better: lower, phase: train}
  # The P95 of a step's wait for its batch.
  step_wait_p95_ms: {label: Step wait p95, unit: ms, better: lower, phase: train}
  # The P99 of a step's wait for its batch.
  step_wait_p99_ms: {label: Step wait p99, unit: ms, better: lower, phase: train}
  # The median latency of one read request. With a queue depth, it runs from the submission until
  # the reader sees that the read has ended.
  read_p50_ms: {label: Read request p50, unit: ms, better: lower, phase: train}
  # The P95 latency of one read request.
  read_p95_ms: {label: Read request p95, unit: ms, better: lower, phase: train}
  # The P99 latency of one read request.
  read_p99_ms: {label: Read request p99, unit: ms, better: lower, phase: train}
  # The mean time of a checkpoint that is saved at the end of an epoch.
  checkpoint_s: {label: Time per checkpoint, unit: s, better: lower, phase: train}
  # The mean time for which training stood still for one checkpoint. It is a headline for background
  # saves.
  blocked_s: {label: Time blocked, unit: s, better: lower, phase: train, optional: true}
  # The part of `blocked_s` that a background save spent waiting for the previous one to end.
  blocked_wait_s: {label: Blocked by the previous save, unit: s, better: lower, phase: train, optional: true}
  # The part of `blocked_s` that a background save spent staging the checkpoint in memory.
  blocked_staging_s: {label: Blocked by staging, unit: s, better: lower, phase: train, optional: true}
  # The mean time from asking for a checkpoint until it was synced and committed. Background saves
  # stall the job once this exceeds the time between them, so it is a headline for them.
  durable_s: {label: Time until durable, unit: s, better: lower, phase: train, optional: true}
  # The mean time to commit a checkpoint, with `checkpoint.commit=rename`.
  commit_s: {label: Time per commit, unit: s, better: lower, phase: train, optional: true}
  # The mean time to delete an old checkpoint, with `checkpoint.keep`.
  delete_s: {label: Time per deletion, unit: s, better: lower, phase: train, optional: true}
