# Llama 3 8B under torchtitan, on Megatron's token files. docs/pretraining.md gives the sources.
framework: pytorch
dataset:
  format: tokens
  num_samples_per_file: 32768
  record_length_bytes: 32772  # 8,192 tokens and the next one, of 4 bytes each
reader:
  access: mmap
  sample_shuffle: seed
train:
  total_training_steps: 1250
metric:
  au: 0.9
workflow:
  checkpoint: true
model:
  model_size_bytes: 112425623552  # that of the checkpointing preset llama3-8b
checkpoint:
  steps_between_checkpoints: 500
  sharded: true
  async: true
  keep: 10
accelerators:
  h100: {batch_size: 2, computation_time: 2.46}
