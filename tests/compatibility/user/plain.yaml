model: {name: plain}
dataset: {format: npy, num_files_train: 2, record_length_bytes: 8KiB}
reader: {batch_size: 1}
train: {epochs: 1, computation_time: 0.001}
