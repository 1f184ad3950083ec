model: {name: tiles}
dataset:
  format: hdf5
  num_files_train: 2
  num_subfolders_train: 2
  num_samples_per_file: 3
  record_length_bytes: 4KiB
  record_length_bytes_stdev: 512
