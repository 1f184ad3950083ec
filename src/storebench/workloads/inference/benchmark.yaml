name: inference
description: Start replicas of a large language model, and offload its KV cache to storage.
metrics:
  publish_gib_per_s: {label: Publish rate, unit: GiB/s, better: higher, phase: publish}
  load_ready_s: {label: Slowest replica ready, unit: s, better: lower, headline: true, phase: load}
  load_storage_gib_per_s: {label: Load rate from storage, unit: GiB/s, better: higher, headline: true, phase: load}
  load_gib_per_s: {label: Load rate into ranks, unit: GiB/s, better: higher, phase: load}
  load_read_ratio: {label: Bytes read over model size, phase: load}
  load_storage_ratio: {label: Bytes from storage over model size, phase: load}
  read_amplification: {label: Read amplification, unit: x, better: lower, phase: load, optional: true}
  load_read_p50_ms: {label: Load request p50, unit: ms, better: lower, phase: load}
  load_read_p99_ms: {label: Load request p99, unit: ms, better: lower, phase: load}
  load_replicas: {label: Replicas, phase: load}
  loads: {label: Cold starts, phase: load}
  model_gib: {label: Model size, unit: GiB, phase: load}
  kv_p99_ms: {label: KV wait P99, unit: ms, better: lower, headline: true, phase: serve}
  kv_p95_ms: {label: KV wait P95, unit: ms, better: lower, phase: serve}
  kv_p50_ms: {label: KV wait P50, unit: ms, better: lower, phase: serve}
  kv_requests_per_s: {label: Requests served, unit: requests/s, better: higher, headline: true, phase: serve}
  kv_max_requests_per_s: {label: Highest rate within the target, unit: requests/s, better: higher, phase: serve}
  kv_offered_per_s: {label: Requests offered, unit: requests/s, phase: serve}
  kv_read_gib_per_s: {label: KV read rate, unit: GiB/s, better: higher, phase: serve}
  kv_write_gib_per_s: {label: KV write rate, unit: GiB/s, better: higher, phase: serve}
  kv_hit_percent: {label: KV hit rate, unit: "%", phase: serve}
  kv_hits: {label: KV hits, phase: serve}
  kv_storage_hits: {label: KV hits on storage, phase: serve}
  kv_block_references: {label: KV block references, phase: serve}
  kv_evictions: {label: KV evictions, phase: serve}
  kv_requests: {label: Requests, phase: serve}
  kv_waiting_requests: {label: Requests that read storage, phase: serve}
  kv_backlog_s: {label: KV backlog, unit: s, phase: serve}
  kv_lateness_p99_ms: {label: Load generator lateness P99, unit: ms, phase: serve}
