# Pre-training of Llama 3 8B, which reads mapped token files at random while it saves checkpoints in
# the background. It is storebench's own preset, based on torchtitan and Megatron-LM.

# The facts below are from pytorch/torchtitan at commit b5bcd76 and NVIDIA/Megatron-LM at d98e8a6.
framework: pytorch
dataset:
  format: tokens
  num_samples_per_file: 32768  # Chosen for storebench, to give shards of 1 GiB.
  # torchtitan's Llama 3 configurations use sequences of 8,192 tokens. Megatron-LM reads one more as
  # the last label, and stores 4 bytes a token for a vocabulary of 128,256.
  record_length_bytes: 32772
reader:
  # Megatron-LM maps its .bin files by default. It also packs several documents into a sample and
  # reads each apart, so short documents make more and smaller reads than this preset does.
  access: mmap
  sample_shuffle: seed
train:
  # Chosen for storebench, as is the floor. The run takes 51 minutes, and each of its two saves has
  # at least 10 minutes of reads to compete with.
  total_training_steps: 1250
metric:
  au: 0.9
workflow:
  checkpoint: true
model:
  model_size_bytes: 112425623552  # That of the checkpointing preset llama3-8b.
checkpoint:
  # The interval is that of torchtitan's configurations, and it keeps 10 by default. Saving in the
  # background is one of its options.
  steps_between_checkpoints: 500
  sharded: true
  async: true
  keep: 10
accelerators:
  # torchtitan's benchmarks/llama3_h100_202412_torchtitan.md gives 6,667 tokens a second for each of
  # 8 H100s, with the 8B model in bf16 and a global batch of 16.
  h100: {batch_size: 2, computation_time: 2.46}
