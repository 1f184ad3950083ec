name: chip
memory_gb: 96
models:
  tiles: {batch_size: 1, computation_time: 0.001}
