# Image generation from text. The figures are MLPerf Storage's, but they belong to no round and have
# been revised several times.
framework: pytorch
dataset:
  format: parquet
  num_samples_per_file: 288
  record_length_bytes: 2164832
  parquet:
    columns: >-
      t5_encodings:float32:524328 clip_encodings:float32:409
      mean:float32:8232 logvar:float32:8232 timestamp:float32:7
reader:
  read_threads: 8
  file_shuffle: seed
train:
  epochs: 1
metric:
  au: 0.9
accelerators:  # oldest first
  b200: {batch_size: 48, computation_time: 1.35}
  mi355: {batch_size: 72, computation_time: 2.025}
