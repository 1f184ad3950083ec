models: [vision-8b, text-70b]
closed_keys:
  - raw.files
  - run.threads
  - reader.read_threads
  - reader.prefetch_size
  - reader.transfer_size
  - checkpoint.write_streams
  - checkpoint.read_streams
  - checkpoint.request_bytes
  - load.streams
  - load.request_bytes
  - kv.read_threads
  - kv.write_threads
  - kv.request_bytes
fixed_keys: [raw.fsync, checkpoint.fsync, load.fsync, kv.fsync, kv.block_bytes]
figures:
  memory_multiple: 2
  repeats: 3
  overlap_percent: 80
