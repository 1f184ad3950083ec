# What `record` runs. Each case has a folder of its own, which `{folder}` stands for.
#
# options: added to each of the case's pytest commands.
# steps:   the commands that make its files. One that is meant to fail starts with `!`.
# queries: commands that print JSON or CSV about those files. Their answers are the figures.
# reads:   by name, a command that verifies stored data, and a pattern for the files that it reads.

checkpointing:
  options: >-
    --pyargs storebench.suites.checkpointing --sb-ranks=2 --sb-scale=0.000001
    --sb-param=checkpoint.num_checkpoints_write=2 --sb-param=checkpoint.num_checkpoints_read=2
  steps:
    - pytest --sb-save-trace --benchmark-save=saved
  queries:
    - storebench report storebench-results --format json
    - storebench report storebench-results --format csv
    - storebench aggregate storebench-results
    - storebench trace stats storebench-results/checkpointing/*/*/write.sbtrace --format json
  reads:
    checkpoints: {command: pytest -k test_read, files: "storebench-data/**/*.pt"}

saves:
  options: >-
    --pyargs storebench.suites.checkpointing --sb-ranks=2 --sb-scale=0.000001
    --sb-param=checkpoint.num_checkpoints_write=3 --sb-param=checkpoint.num_checkpoints_read=2
    --sb-param=checkpoint.async=true --sb-param=checkpoint.commit=rename --sb-param=checkpoint.keep=2
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
  reads:
    kept: {command: pytest -k test_read, files: "storebench-data/**/*.pt"}

dcp:
  options: >-
    --pyargs storebench.suites.checkpointing --sb-model=../user/sprout.yaml --sb-scale=1
    --sb-param=checkpoint.layout=dcp --sb-param=checkpoint.load_ranks=1
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
  reads:
    shards: {command: pytest -k test_read, files: "storebench-data/**/*.distcp"}

sweep:
  options: >-
    --pyargs storebench.suites.checkpointing --sb-ranks=1 --sb-scale=0.0000001
    --sb-param=checkpoint.num_checkpoints_write=2 --sb-param=checkpoint.num_checkpoints_read=2
    --sb-sweep=checkpoint.read_streams=1,2 --sb-label=firmware=1.4
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
    - storebench size --model llama3-70b --accelerators 512 --results storebench-results --format json
    - storebench size --model unet3d --accelerator h100 --accelerators 64 --format json

pairs:
  options: >-
    --pyargs storebench.suites.checkpointing --sb-ranks=1 --sb-scale=0.0000001
    --sb-param=checkpoint.num_checkpoints_write=2
  steps:
    - pytest -k test_write --sb-against=old-data --sb-runs=2
  queries:
    - storebench report storebench-results --format json

gate:
  options: >-
    --pyargs storebench.suites.checkpointing --sb-ranks=1 --sb-scale=0.0000001 --sb-edition=2.0
    --sb-param=checkpoint.num_checkpoints_write=4 --sb-param=checkpoint.num_checkpoints_read=4
  steps:
    - pytest --sb-results=baseline --benchmark-save=saved
    - pytest --sb-baseline=baseline --sb-gate=../user/gate.yaml --sb-gate-summary=gate.md
  queries:
    - storebench report baseline storebench-results --format json
    - storebench compare baseline storebench-results --gate ../user/gate.yaml --format json

faults:
  options: --pyargs storebench.suites.checkpointing --sb-ranks=1 --sb-scale=0.0000001
  steps:
    - pytest -k test_write --sb-storage=null://
    - "! pytest --sb-param=checkpoint.verify=maybe"
    - "! pytest -k test_read"
  queries:
    - storebench report storebench-results --format json

training:
  options: >-
    --pyargs storebench.suites.training --sb-ranks=2 --sb-scale=0.0000001
    --sb-param=dataset.num_files_train=4 --sb-param=reader.batch_size=1
    --sb-param=train.epochs=2 --sb-param=train.computation_time=0.01
    --sb-param=workflow.checkpoint=true --sb-param=checkpoint.checkpoint_after_epoch=2
  steps:
    - pytest --sb-runs=2
    - storebench system storebench-results -o system.yaml
    - storebench package storebench-results --system system.yaml --organization Lab --practice -o submission
    - "! storebench validate submission --csv scores.csv"
  queries:
    - storebench report storebench-results --format json
    - storebench report submission --format json
  reads:
    npz: {command: pytest, files: "storebench-data/**/*.npz"}

formats:
  options: --pyargs storebench.suites.training --sb-ranks=1 --sb-param=train.epochs=1
  steps:
    - &tfrecord >-
      pytest --sb-model=resnet50 --sb-param=dataset.num_files_train=2
      --sb-param=dataset.num_samples_per_file=20 --sb-param=dataset.record_length_bytes=4KiB
      --sb-param=reader.batch_size=10 --sb-param=train.computation_time=0.001
    - &jpeg >-
      pytest --sb-model=retinanet --sb-param=dataset.num_files_train=2
      --sb-param=dataset.record_length_bytes=4KiB
      --sb-param=reader.batch_size=1 --sb-param=train.computation_time=0.001
    - &parquet >-
      pytest --sb-model=dlrm --sb-param=dataset.num_files_train=2
      --sb-param=dataset.num_samples_per_file=16 --sb-param=dataset.parquet.row_group_size=8
      "--sb-param=dataset.parquet.columns=label:int32 flag:float16 dense:float32:64"
      --sb-param=reader.batch_size=8
    - &hdf5 pytest --sb-model=../user/tiles.yaml --sb-accelerator=../user/chip.yaml
  queries:
    - storebench report storebench-results --format json
  reads:
    tfrecord: {command: *tfrecord, files: "storebench-data/**/*.tfrecord"}
    jpeg: {command: *jpeg, files: "storebench-data/**/*.jpeg"}
    parquet: {command: *parquet, files: "storebench-data/**/*.parquet"}
    hdf5: {command: *hdf5, files: "storebench-data/**/*.hdf5"}

more-formats:
  options: >-
    --pyargs storebench.suites.training --sb-model=../user/plain.yaml --sb-ranks=1 --sb-scale=1
  steps:
    - &arrow pytest --sb-param=dataset.format=arrow --sb-param=dataset.data_folder=arrow
    - &indexed_binary pytest --sb-param=dataset.format=indexed_binary --sb-param=dataset.data_folder=indexed_binary
    - &mmap_indexed_binary pytest --sb-param=dataset.format=mmap_indexed_binary --sb-param=dataset.data_folder=mmap_indexed_binary
    - &npy pytest --sb-param=dataset.format=npy --sb-param=dataset.data_folder=npy
    - &png pytest --sb-param=dataset.format=png --sb-param=dataset.data_folder=png
    - &tar pytest --sb-param=dataset.format=tar --sb-param=dataset.data_folder=tar
    - &tokens pytest --sb-param=dataset.format=tokens --sb-param=dataset.data_folder=tokens
  queries:
    - storebench report storebench-results --format json
  reads:
    arrow: {command: *arrow, files: "storebench-data/arrow/train/*"}
    indexed_binary: {command: *indexed_binary, files: "storebench-data/indexed_binary/train/*_binary"}
    mmap_indexed_binary: {command: *mmap_indexed_binary, files: "storebench-data/mmap_indexed_binary/train/*_binary"}
    npy: {command: *npy, files: "storebench-data/npy/train/*"}
    png: {command: *png, files: "storebench-data/png/train/*"}
    tar: {command: *tar, files: "storebench-data/tar/train/*"}
    tokens: {command: *tokens, files: "storebench-data/tokens/train/*.bin"}

search:
  options: --sb-find-max --sb-scale=0.0000001
  steps:
    - >-
      pytest --pyargs storebench.suites.training --sb-ranks=2 --sb-param=dataset.num_files_train=4
      --sb-param=reader.batch_size=1 --sb-param=train.epochs=1 --sb-param=train.computation_time=0.05
      --sb-param=metric.au=0.01
    - >-
      pytest --pyargs storebench.suites.inference -k test_serve --sb-ranks=1 --sb-param=kv.repeats=1
      --sb-param=kv.requests=6 --sb-param=kv.requests_per_s=20 --sb-param=kv.block_tokens=512
      --sb-param=kv.memory_bytes=0 --sb-param=kv.storage_bytes=64KiB
  queries:
    - storebench report storebench-results --format json

ingestion:
  steps:
    - >-
      pytest --pyargs storebench.suites.ingestion --sb-model=text,clicks --sb-ranks=1
      --sb-param=raw.files=8 --sb-param=raw.mean_bytes=4KiB --sb-param=shards.raw_files=4
      --sb-param=run.repeats=1
  queries:
    - storebench report storebench-results --format json
  reads:
    raw-files:
      command: >-
        pytest --pyargs storebench.suites.ingestion -k test_pack --sb-model=text --sb-ranks=1
        --sb-param=raw.files=8 --sb-param=raw.mean_bytes=4KiB --sb-param=shards.raw_files=4
        --sb-param=run.repeats=1
      files: storebench-data/ingestion/text-trial/**/*.raw
    tfrecord-shards:
      command: >-
        pytest --pyargs storebench.suites.training -k test_train --sb-model=bert --sb-ranks=1
        --sb-param=dataset.data_folder=ingestion/text-trial/shards --sb-param=dataset.num_files_train=2
        --sb-param=dataset.num_samples_per_file=3 --sb-param=dataset.record_length_bytes=2500
        --sb-param=dataset.parquet.row_group_size=8192 --sb-param=reader.batch_size=1
        --sb-param=train.computation_time=0.001 --sb-param=workflow.checkpoint=false
      files: storebench-data/**/*.tfrecord
    parquet-shards:
      command: >-
        pytest --pyargs storebench.suites.training -k test_train --sb-model=dlrm --sb-ranks=1
        --sb-param=dataset.data_folder=ingestion/clicks-trial/shards --sb-param=dataset.num_files_train=2
        --sb-param=dataset.num_samples_per_file=26 --sb-param=dataset.record_length_bytes=160
        --sb-param=dataset.parquet.row_group_size=8192 --sb-param=reader.batch_size=13
        --sb-param=dataset.parquet.columns=data:uint8:160
      files: storebench-data/**/*.parquet

inference:
  options: --pyargs storebench.suites.inference --sb-ranks=1
  steps:
    - >-
      pytest --sb-scale=0.000001 --sb-param=load.repeats=1 --sb-param=kv.repeats=1
      --sb-param=kv.requests=6 --sb-param=kv.requests_per_s=200
      --sb-param=kv.memory_bytes=0 --sb-param=kv.storage_bytes=32KiB
    - pytest -k "test_publish or test_load" --sb-model=../user/pocket.yaml --sb-scale=1
  queries:
    - storebench report storebench-results --format json
  reads:
    weights:
      command: pytest -k test_load --sb-scale=0.000001 --sb-param=load.repeats=1
      files: storebench-data/**/llama3-8b/**/*.safetensors

pipeline:
  options: >-
    --pyargs storebench.suites.pipeline --sb-scale=0.000001 --sb-param=run.repeats=1
    --sb-param=raw.files=4 --sb-param=raw.mean_bytes=4KiB --sb-param=shards.record_bytes=1KiB
    --sb-param=train.computation_time=0.01 --sb-param=load.repeats=1
    --sb-param=kv.requests_per_s=200 --sb-param=kv.requests=6
    --sb-param=kv.storage_bytes=32KiB --sb-param=kv.memory_bytes=0
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
  reads:
    stages:
      command: pytest -k test_together
      files: storebench-data/.storebench-work/*ranks/**/*.safetensors

vector:
  options: >-
    --pyargs storebench.suites.vector --sb-ranks=1 --sb-param=vector.count=100
    --sb-param=vector.dimensions=32
    --sb-param=vector.search_list=100 --sb-param=vector.queries=4 --sb-param=vector.repeats=1
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
  reads:
    index: {command: pytest -k test_search, files: "storebench-data/**/*.index"}

replay:
  options: --pyargs storebench.suites.replay --sb-trace=job.sbtrace --sb-ranks=1
  steps:
    - storebench trace record --under ../user -o job.sbtrace -- cksum ../user/album.py ../user/gate.yaml
    - storebench trace export job.sbtrace -o perfetto.json
    - pytest
  queries:
    - storebench report storebench-results --format json
    - storebench trace stats job.sbtrace --format json
  reads:
    inputs: {command: pytest -k test_replay, files: "storebench-data/**/data/*/*/*"}

own-folder:
  options: ../user/album.py
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
  reads:
    photos: {command: pytest -k test_view, files: "storebench-data/**/*.photo"}

own-back-end:
  options: ../user/album.py --sb-storage=vault://{folder}/storebench-data --sb-param=photo_bytes=999
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
  reads:
    vault: {command: pytest -k test_view, files: "storebench-data/**/*.photo"}

own-hooks:
  options: ../user/atlas.py
  steps:
    - pytest --sb-plan
    - pytest
    - pytest -k test_browse --sb-find-max --sb-ranks=2
  queries:
    - storebench report storebench-results --format json
  reads:
    tiles: {command: pytest -k test_browse, files: "storebench-data/**/*.tile"}

own-package:
  options: ../user/rivals.py
  steps:
    - pytest --sb-find-max
  queries:
    - storebench report storebench-results --format json

borrowed:
  options: ../user/borrower.py --sb-scale=0.0000001
  steps:
    - pytest
  queries:
    - storebench report storebench-results --format json
  reads:
    fixtures: {command: pytest -k test_use, files: "storebench-data/**/*.jpeg"}

mlpstorage:
  steps:
    - storebench init
    - storebench version
    - storebench checkpointing run -m llama3-8b -np 1 -ncw 1 -ncr 1 --scale 0.0000001 -cf storebench-data
    - storebench reports reportgen -rd storebench-results
  queries:
    - storebench report storebench-results --format json
