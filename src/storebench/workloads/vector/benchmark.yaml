name: vector
description: Build a vector index on the storage, search it, and update it while searching.
metrics:
  # The highest fixed rate at which `--sb-find-max` saw the P99 stay within `vector.p99_target_ms`,
  # with no queue building up. A rate that fails is tried once more, so that one brief stall does
  # not lower the result.
  max_queries_per_s: {label: Highest rate within the target, unit: queries/s, better: higher, headline: true, phase: search, optional: true}
  # The queries answered, divided by the time of the search's blocks. At a fixed rate, that time
  # leaves out the wait for the last answers.
  queries_per_s: {label: Query rate, unit: queries/s, better: higher, headline: true, phase: search}
  # The median latency of a single query, over all ranks and blocks.
  query_p50_ms: {label: Query P50, unit: ms, better: lower, phase: search}
  # The P99 latency of a single query. At a fixed rate it counts from when the query was due, and a
  # query that was never sent counts with the time that it had waited.
  query_p99_ms: {label: Query P99, unit: ms, better: lower, headline: true, phase: search}
  # The number of queries that the search answered. Unlike `query_count`, it leaves out those that
  # were due but never sent.
  queries: {label: Queries timed, headline: true, phase: search}
  # The fixed rate at which queries were due.
  offered_per_s: {label: Queries offered, unit: queries/s, phase: search, optional: true}
  # The share of a query's exact ten nearest neighbours that the engine returned, averaged over the
  # queries. `graph` has no recall.
  recall_at_10: {label: Recall at 10, better: higher, headline: true, against: queries_per_s, phase: search}
  # The number of queries on which recall was measured. Any that a block had no time for are
  # answered after it, so that recall does not depend on the storage's speed.
  recall_queries: {label: Queries judged for recall, phase: search, optional: true}
  # The bytes that the kernel fetched from the device for each query, readahead included. Where no
  # device counts them, it is the bytes read if those were cold, and is otherwise unknown. For
  # `lancedb` on S3 it is LanceDB's own count.
  device_bytes_per_query: {label: Device bytes per query, unit: bytes, phase: search}
  # The mean number of rounds of reads in a `graph` query. Each round waits for the one before.
  rounds_per_query: {label: Rounds per query, phase: search, optional: true}
  # The mean number of reads in a `graph` query.
  reads_per_query: {label: Reads per query, phase: search, optional: true}
  # The reads that `graph` made each second, over all ranks.
  reads_per_s: {label: Read rate, unit: reads/s, better: higher, phase: search, optional: true}
  # The median latency of one of `graph`'s reads.
  read_p50_ms: {label: Read P50, unit: ms, better: lower, phase: search, optional: true}
  # The time to store and index the vectors durably. It leaves out making or reading the vectors,
  # and finding their exact neighbours. `graph` only writes and syncs its files, and computes no
  # graph.
  build_s: {label: Build time, unit: s, better: lower, phase: build}
  # The size of the index and its vectors on the storage. `pgvector` also needs room for a second
  # copy, which takes the updates, and up to 1.1 GiB for its log and catalogues.
  index_gib: {label: Index size, unit: GiB, phase: build}
  # The number of vectors in the index.
  vectors: {label: Vectors, phase: build}
  # The P99 latency of a query while vectors are being inserted and deleted.
  update_query_p99_ms: {label: Query P99 during updates, unit: ms, better: lower, headline: true, phase: update}
  # The P99 latency of a query in the update phase's blocks that have no updates.
  quiet_query_p99_ms: {label: Query P99 between updates, unit: ms, better: lower, phase: update}
  # `update_query_p99_ms` divided by `quiet_query_p99_ms`. It shows how much updates slow the
  # slowest queries.
  update_tail_ratio: {label: P99 with updates over P99 without, unit: x, phase: update}
  # The median latency of a query while vectors are being inserted and deleted.
  update_query_p50_ms: {label: Query P50 during updates, unit: ms, better: lower, phase: update}
  # The rate of inserts that was reached. `pgvector` seldom reaches `vector.updates_per_s`, because
  # with so few buffers an insert takes as long as several queries.
  inserts_per_s: {label: Insert rate, unit: vectors/s, better: higher, phase: update}
  # The rate at which `graph` rewrote its index during updates, as FreshDiskANN does to merge new
  # vectors in.
  merge_gib_per_s: {label: Merge rate, unit: GiB/s, better: higher, phase: update, optional: true}
