"""Timed blocks that overlap or nest, on real ranks. The checks run inside one job."""

WORKLOAD = """
    import threading, time
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa, pyarrow.parquet as pq

    from storebench.ranks import blocks

    def together(*works):
        with ThreadPoolExecutor(len(works)) as pool:
            for future in [pool.submit(work) for work in works]:
                future.result()

    def overlap(rank):
        storage, began = rank.storage.at(str(rank.index)), threading.Event()
        with storage.create("table") as file:
            pq.write_table(pa.table({"a": range(50_000)}), file)

        def save():
            with rank.timed("save"):
                began.set()
                storage.write_payload("big", 1 << 20, streams=4, request_bytes=4096, sync=False)
                shared.submit(storage.write, "task", bytes(20)).result()
                helper = threading.Thread(target=storage.write, args=("helper", bytes(300)))
                helper.start(), helper.join()
                with storage.open("table") as file:
                    pq.read_table(file, pre_buffer=True)
                rank.add("saves"), rank.record_latency("save", 1), rank.barrier()

        with ThreadPoolExecutor(1) as thread, ThreadPoolExecutor(1) as shared, rank.timed("steps"):
            shared.submit(storage.write, "log", bytes(7)).result()
            saved = thread.submit(save)
            began.wait()
            for _ in range(20):
                storage.write_payload("step", 8192, streams=2, request_bytes=4096, sync=False)
                rank.add("steps"), rank.barrier()
            saved.result()
        return storage.size("table")

    def nest(rank):
        with rank.timed("outer"):
            rank.storage.write(f"outer{rank.index}", bytes(5))
            for _ in range(2):
                with rank.timed("inner"):
                    rank.storage.write(f"inner{rank.index}", bytes(100)), rank.think(0.01)

    def any_order(rank):
        def work(name, size_bytes, delay_s, meets=True):
            time.sleep(delay_s)
            with rank.timed(name):
                rank.storage.write(f"{name}{rank.index}", bytes(size_bytes), sync=False)
                if meets:
                    rank.barrier()
                    assert rank.storage.exists(f"{name}{(rank.index + 1) % rank.count}")

        late_s = 0.05 * (rank.index % 2)
        together(lambda: work("a", 1, late_s), lambda: work("b", 10, 0.05 - late_s))
        blocks.PATIENCE_S = 0.05
        names = ["c", "d"][:: -1 if rank.index else 1]
        together(lambda: [work(name, 100, 0, meets=False) for name in names])

    def out_of_turn(rank):
        blocks.PATIENCE_S, inside = 30, [threading.Event(), threading.Event()]

        def work(turn):
            if turn:
                inside[0].wait()
            with rank.timed("twice"):
                inside[turn].set(), inside[1].wait()
                rank.storage.write(f"{turn}-{rank.index}", bytes(10**turn), sync=False)
                time.sleep(0.05 * (turn == rank.index % 2))

        together(lambda: work(0), lambda: work(1))

    def leave_open(rank):
        rank.kept = rank.timed("open")
        rank.kept.__enter__()

    def test_blocks(ranks):
        seen = ranks.run(overlap)
        assert seen.written_bytes("save") == 3 * ((1 << 20) + 320)
        assert seen.written_bytes("steps") == 3 * (20 * 8192 + 7)
        assert seen.read_bytes("steps") == 0 < sum(seen.returned) <= seen.read_bytes("save")
        assert (seen.total("save", "saves"), seen.total("save", "steps")) == (3, 0)
        assert (seen.total("steps", "saves"), seen.total("steps", "steps")) == (0, 60)
        seen = ranks.run(nest)
        assert (seen.written_bytes("outer"), seen.written_bytes("inner")) == (15, 600)
        assert seen.duration_s("outer") > seen.duration_s("inner")
        seen = ranks.run(any_order)
        assert [seen.written_bytes(name) for name in "abcd"] == [3, 30, 300, 300]
        ranks.run(out_of_turn)

    def test_open(ranks):
        ranks.run(leave_open)
"""


def test_each_block_gets_its_own_counts_in_any_order(product):
    product.write("test_own.py", WORKLOAD)
    done = product.pytest("--sb-ranks=3", "--sb-timeout=30", "--sb-save-trace")
    assert "1 failed, 1 passed" in done.output, done.output
    assert "returned while rank.timed('open') was still open" in done.output
    (summary,) = product.records("summary.json")
    windows = summary["phases"][0]["windows"]
    assert sorted(w["written_bytes"] for w in windows if w["name"] == "twice") == [3, 30]
    assert [w["name"] for w in windows if "save" in w["latency"]] == ["save"]
