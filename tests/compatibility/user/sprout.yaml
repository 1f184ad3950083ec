model:
  name: sprout
  num_layers: 1
  parallelism: {data: 2, zero_stage: 3}
  transformer:
    vocab_size: 64
    hidden_size: 32
    ffn_hidden_size: 64
    num_attention_heads: 2
    num_kv_heads: 2
checkpoint: {num_checkpoints_write: 1, num_checkpoints_read: 1, time_between_checkpoints: 0}
