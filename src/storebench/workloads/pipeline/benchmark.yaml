name: pipeline
description: Run every stage of machine learning on one storage, alone and in competition.
metrics:
  sequence_s: {label: Time in sequence, unit: s, better: lower, headline: true, phase: sequence}
  together_s: {label: Time together, unit: s, better: lower, headline: true, phase: together}
  au_percent_alone: {label: AU alone, unit: "%", better: higher, headline: true, phase: sequence}
  au_percent_saving: {label: AU while saving, unit: "%", better: higher, phase: sequence}
  au_percent_together: {label: AU together, unit: "%", better: higher, headline: true, phase: together}
  au_points_lost_saving: {label: AU lost while saving, unit: points, phase: sequence}
  au_points_lost_together: {label: AU lost together, unit: points, phase: together}
  write_gib_per_s_alone: {label: Checkpoint write rate alone, unit: GiB/s, better: higher, phase: sequence}
  write_gib_per_s_saving: {label: Checkpoint write rate while training, unit: GiB/s, better: higher, phase: sequence}
  write_gib_per_s_together: {label: Checkpoint write rate together, unit: GiB/s, better: higher, phase: together}
  restore_gib_per_s_alone: {label: Restore rate alone, unit: GiB/s, better: higher, phase: sequence}
  restore_gib_per_s_together: {label: Restore rate together, unit: GiB/s, better: higher, phase: together}
  load_s_alone: {label: Load time alone, unit: s, better: lower, phase: sequence}
  load_s_together: {label: Load time together, unit: s, better: lower, phase: together}
  files_per_s_alone: {label: Files packed alone, unit: files/s, better: higher, phase: sequence}
  files_per_s_ingesting: {label: Files packed while serving, unit: files/s, better: higher, phase: together}
  files_per_s_together: {label: Files packed together, unit: files/s, better: higher, phase: together}
  kv_p99_ms_alone: {label: KV P99 alone, unit: ms, better: lower, headline: true, phase: sequence}
  kv_p99_ms_ingesting: {label: KV P99 while ingesting, unit: ms, better: lower, headline: true, phase: together}
  kv_p99_ms_together: {label: KV P99 together, unit: ms, better: lower, phase: together}
  overlap_percent_saving: {label: Training overlapped by saving, unit: "%", phase: sequence}
  overlap_percent_ingesting: {label: Serving overlapped by ingestion, unit: "%", phase: together}
  overlap_percent_together: {label: Least overlap of a stage together, unit: "%", phase: together}
