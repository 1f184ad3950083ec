# A language model, with the figures of MLPerf Storage 0.5. It stops after 1,000 steps, and saves a
# checkpoint every 250.
framework: tensorflow
dataset:
  format: tfrecord
  num_samples_per_file: 313532
  record_length_bytes: 2500
reader:
  batch_size: 48
  read_threads: 1
  transfer_size: 262144
  file_shuffle: seed
  sample_shuffle: seed
train:
  computation_time: 0.968  # published for one accelerator, which is not named
  total_training_steps: 1000
workflow:
  checkpoint: true
model:
  model_size_bytes: 4034713312
checkpoint:
  steps_between_checkpoints: 250
