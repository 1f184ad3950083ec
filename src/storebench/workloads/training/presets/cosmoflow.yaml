# Estimation of cosmological parameters, with MLPerf Storage's figures.
framework: tensorflow
dataset:
  format: tfrecord
  record_length_bytes: 2828486
  record_length_bytes_stdev: 71311
reader:
  read_threads: 4
  file_shuffle: seed
  sample_shuffle: seed
train:
  epochs: 5
metric:
  au: 0.7
accelerators:  # oldest first
  a100: {batch_size: 1, computation_time: 0.00551}
  h100: {batch_size: 1, computation_time: 0.0035}
