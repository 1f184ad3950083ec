name: inference
description: Start replicas of a large language model, and offload its KV cache to storage.
metrics:
  # The size of the model's files, divided by the time that the slowest rank took to write and sync
  # its share.
  publish_gib_per_s: {label: Publish rate, unit: GiB/s, better: higher, phase: publish}
  # The mean time of a cold start, which lasts until the slowest rank has read its data.
  load_ready_s: {label: Slowest replica ready, unit: s, better: lower, headline: true, phase: load}
  # The bytes that the storage had to deliver, divided by the time of the loads. Bytes that the
  # ranks of a host share through its page cache count once, even if a host that was short of memory
  # fetched them again.
  load_storage_gib_per_s: {label: Load rate from storage, unit: GiB/s, better: higher, headline: true, phase: load}
  # The bytes that all ranks read, divided by the time of the loads. It includes the bytes that
  # ranks shared through a page cache.
  load_gib_per_s: {label: Load rate into ranks, unit: GiB/s, better: higher, phase: load}
  # The bytes that all ranks read in one load, divided by the size of the model's files.
  load_read_ratio: {label: Bytes read over model size, phase: load}
  # The bytes that the storage had to deliver for one load, divided by the size of the model's
  # files.
  load_storage_ratio: {label: Bytes from storage over model size, phase: load}
  # The bytes fetched from the storage, read-ahead included, divided by the bytes that the ranks
  # keep (their slices, the norms, the headers and the index). Bytes that are shared through a page
  # cache count once. It is about 1 where a host holds a whole replica, and more where a replica
  # spans hosts.
  read_amplification: {label: Read amplification, unit: x, better: lower, phase: load, optional: true}
  # The median time of one read request of a load. With `load.access=mmap`, a request's time is that
  # of its page faults.
  load_read_p50_ms: {label: Load request p50, unit: ms, better: lower, phase: load}
  # The P99 of the time of one read request of a load.
  load_read_p99_ms: {label: Load request p99, unit: ms, better: lower, phase: load}
  # The number of copies of the model that were loaded at the same time.
  load_replicas: {label: Replicas, phase: load}
  # The number of cold starts that were timed.
  loads: {label: Cold starts, phase: load}
  # The size of the model's files.
  model_gib: {label: Model size, unit: GiB, phase: load}
  # The P99 of the KV wait, which runs from when a request is due until its slowest rank has read
  # and verified the request's cached blocks. Only requests that read from the storage are counted.
  kv_p99_ms: {label: KV wait P99, unit: ms, better: lower, headline: true, phase: serve}
  # The P95 of the KV wait.
  kv_p95_ms: {label: KV wait P95, unit: ms, better: lower, phase: serve}
  # The median KV wait.
  kv_p50_ms: {label: KV wait P50, unit: ms, better: lower, phase: serve}
  # The requests, divided by the time until all their I/O had ended. It follows `kv_offered_per_s`
  # for as long as the storage keeps up.
  kv_requests_per_s: {label: Requests served, unit: requests/s, better: higher, headline: true, phase: serve}
  # The highest rate at which `--sb-find-max` saw the latency target met and the storage keep up, or
  # 0 if there was none. The search doubles the starting rate until it fails (or halves it up to
  # three times), and then bisects three times.
  kv_max_requests_per_s: {label: Highest rate within the target, unit: requests/s, better: higher, phase: serve}
  # The mean rate at which the requests arrived.
  kv_offered_per_s: {label: Requests offered, unit: requests/s, phase: serve}
  # The bytes of blocks that were read, divided by the time until all I/O had ended.
  kv_read_gib_per_s: {label: KV read rate, unit: GiB/s, better: higher, phase: serve}
  # The bytes of blocks that were written, divided by the time until all I/O had ended.
  kv_write_gib_per_s: {label: KV write rate, unit: GiB/s, better: higher, phase: serve}
  # `kv_hits` as a percentage of `kv_block_references`. It depends on the requests and the sizes of
  # the tiers, and not on timing or on the number of ranks.
  kv_hit_percent: {label: KV hit rate, unit: "%", phase: serve}
  # The blocks that were found in either tier, in one repeat. Only a prompt's leading blocks can
  # hit: after its first miss, the rest count as misses.
  kv_hits: {label: KV hits, phase: serve}
  # The hits that the memory tier did not hold, and that were therefore read from the storage.
  kv_storage_hits: {label: KV hits on storage, phase: serve}
  # The blocks of all the prompts, in one repeat.
  kv_block_references: {label: KV block references, phase: serve}
  # The blocks that were deleted from the storage tier to make room, in one repeat.
  kv_evictions: {label: KV evictions, phase: serve}
  # The requests that the whole job served in one repeat.
  kv_requests: {label: Requests, phase: serve}
  # The requests of one repeat that read at least one block from the storage.
  kv_waiting_requests: {label: Requests that read storage, phase: serve}
  # How long the I/O went on after the last request had arrived, as a mean over the repeats.
  kv_backlog_s: {label: KV backlog, unit: s, phase: serve}
  # The P99 of how late storebench itself was in starting a request. This time is part of the KV
  # wait, so a high value means that the client was too slow.
  kv_lateness_p99_ms: {label: Load generator lateness P99, unit: ms, phase: serve}
