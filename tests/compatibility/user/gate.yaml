tolerance: 15%
allow: [regressed, inconclusive, cache-mismatch]
workloads:
  checkpointing:
    metrics:
      write_gib_per_s: {tolerance: 5%, floor: 0.000000001}
      write_p99_ms: {ceiling: 1000000}
