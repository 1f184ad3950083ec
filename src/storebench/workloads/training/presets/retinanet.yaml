# Object detection in images, with MLPerf Storage's figures.
framework: pytorch
dataset:
  format: jpeg
  record_length_bytes: 322957
reader:
  read_threads: 8
  file_shuffle: seed
  sample_shuffle: seed
train:
  epochs: 8
metric:
  au: 0.85
accelerators:  # oldest first
  b200: {batch_size: 24, computation_time: 0.04755}
  mi355: {batch_size: 36, computation_time: 0.071325}
