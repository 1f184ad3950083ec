# Segmentation of 3D medical images, with MLPerf Storage's figures. In edition 2.0 it saves one
# checkpoint, after epoch 5.
framework: pytorch
dataset:
  format: npz
  record_length_bytes: 146600628
  record_length_bytes_stdev: 68341808
reader:
  read_threads: 4
  file_shuffle: seed
  sample_shuffle: seed
train:
  epochs: 5
metric:
  au: 0.9
model:
  model_size_bytes: 499153191
checkpoint:
  checkpoint_after_epoch: 5
  epochs_between_checkpoints: 2
accelerators:  # oldest first
  a100: {batch_size: 7, computation_time: 0.636}
  h100: {batch_size: 7, computation_time: 0.323}
  b200: {batch_size: 7, computation_time: 0.162}
