# Image classification, with MLPerf Storage's figures.
framework: tensorflow
dataset:
  format: tfrecord
  num_samples_per_file: 1251
  record_length_bytes: 114660.07
reader:
  read_threads: 8
  computation_threads: 8
train:
  epochs: 5
metric:
  au: 0.9
accelerators:  # oldest first
  a100: {batch_size: 400, computation_time: 0.435}
  h100: {batch_size: 400, computation_time: 0.224}
