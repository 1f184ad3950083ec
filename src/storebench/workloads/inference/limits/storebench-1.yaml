models: [llama3-8b, llama3-70b, llama3-405b]
closed_keys:
  - load.pattern
  - load.tensor_parallel
  - load.streams
  - load.request_bytes
  - load.repeats
  - kv.requests_per_s
  - kv.speed
  - kv.requests
  - kv.storage_bytes
  - kv.repeats
  - kv.read_threads
  - kv.write_threads
  - kv.request_bytes
fixed_keys:
  - kv.block_bytes
  - kv.fsync
  - load.fsync
figures:
  load_repeats: 3
  serve_repeats: 3
  kv_requests: 2000
  kv_storage_gib: 256
  memory_multiple: 1
