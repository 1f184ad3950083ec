name: pipeline
description: Run every stage of machine learning on one storage, alone and in competition.
metrics:
  # The sum of the times that ingest, train, checkpoint, restore, load and serve each took alone. It
  # includes their untimed preparation.
  sequence_s: {label: Time in sequence, unit: s, better: lower, headline: true, phase: sequence}
  # The time from starting those six stages together until each had run once.
  together_s: {label: Time together, unit: s, better: lower, headline: true, phase: together}
  # The accelerator utilization (AU) of training with nothing else running.
  au_percent_alone: {label: AU alone, unit: "%", better: higher, headline: true, phase: sequence}
  # The AU of training while another job writes checkpoints.
  au_percent_saving: {label: AU while saving, unit: "%", better: higher, phase: sequence}
  # The AU of training while all six stages run.
  au_percent_together: {label: AU together, unit: "%", better: higher, headline: true, phase: together}
  # `au_percent_alone` minus `au_percent_saving`.
  au_points_lost_saving: {label: AU lost while saving, unit: points, phase: sequence}
  # `au_percent_alone` minus `au_percent_together`.
  au_points_lost_together: {label: AU lost together, unit: points, phase: together}
  # The rate at which checkpoints are written with nothing else running.
  write_gib_per_s_alone: {label: Checkpoint write rate alone, unit: GiB/s, better: higher, phase: sequence}
  # The rate at which checkpoints are written while training runs.
  write_gib_per_s_saving: {label: Checkpoint write rate while training, unit: GiB/s, better: higher, phase: sequence}
  # The rate at which checkpoints are written while all six stages run.
  write_gib_per_s_together: {label: Checkpoint write rate together, unit: GiB/s, better: higher, phase: together}
  # The rate at which checkpoints are read with nothing else running.
  restore_gib_per_s_alone: {label: Restore rate alone, unit: GiB/s, better: higher, phase: sequence}
  # The rate at which checkpoints are read while all six stages run.
  restore_gib_per_s_together: {label: Restore rate together, unit: GiB/s, better: higher, phase: together}
  # The time until the slowest replica has loaded the model, with nothing else running.
  load_s_alone: {label: Load time alone, unit: s, better: lower, phase: sequence}
  # The time until the slowest replica has loaded the model, while all six stages run.
  load_s_together: {label: Load time together, unit: s, better: lower, phase: together}
  # The rate at which raw files are packed into shards with nothing else running.
  files_per_s_alone: {label: Files packed alone, unit: files/s, better: higher, phase: sequence}
  # The rate at which raw files are packed into shards while requests are served.
  files_per_s_ingesting: {label: Files packed while serving, unit: files/s, better: higher, phase: together}
  # The rate at which raw files are packed into shards while all six stages run.
  files_per_s_together: {label: Files packed together, unit: files/s, better: higher, phase: together}
  # The P99 of a request's wait for its cached blocks, with nothing else running. The mode comes
  # last in the related names too, as in `kv_p50_ms_alone` and `kv_count_alone`.
  kv_p99_ms_alone: {label: KV P99 alone, unit: ms, better: lower, headline: true, phase: sequence}
  # The P99 of a request's wait for its cached blocks, while data is ingested.
  kv_p99_ms_ingesting: {label: KV P99 while ingesting, unit: ms, better: lower, headline: true, phase: together}
  # The P99 of a request's wait for its cached blocks, while all six stages run.
  kv_p99_ms_together: {label: KV P99 together, unit: ms, better: lower, phase: together}
  # The share of training's timed work during which a checkpoint was being written. A low value
  # means that the two hardly competed.
  overlap_percent_saving: {label: Training overlapped by saving, unit: "%", phase: sequence}
  # The share of serving's timed work during which ingestion was being timed too.
  overlap_percent_ingesting: {label: Serving overlapped by ingestion, unit: "%", phase: together}
  # The share of a stage's timed work during which another stage was being timed too, for the stage
  # where that share was least.
  overlap_percent_together: {label: Least overlap of a stage together, unit: "%", phase: together}
