model:
  name: pocket
  num_layers: 2
  kv_bytes_per_token: 16
  transformer:
    vocab_size: 64
    hidden_size: 32
    ffn_hidden_size: 64
    num_attention_heads: 4
    num_kv_heads: 2
load: {pattern: whole, repeats: 1}
