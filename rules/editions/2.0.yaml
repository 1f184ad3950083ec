checkpointing:
  closed_ranks: {llama3-8b: 8, llama3-70b: 64, llama3-405b: 512, llama3-1t: 1024}
  subset_models: [llama3-70b, llama3-405b, llama3-1t]
  subset_ranks: 8
  subset_on_one_host: true
  ranks_per_host: 4
  written_ranks_per_host: 5  # One sentence asks this of CLOSED, though the table allows 4.
  accelerator_memory_gb: null  # No figures are published, so the run's own is used.
  checkpoints: 10
  open_may_change_counts: false
  any_split: true
  read_gap_s: null
  cache_memory_multiple: 3
  remap_adds_to_read_time: true
  remap_follows_capabilities: false
training:
  models:
    unet3d: {accelerators: [a100, h100], au_floor_percent: 90}
    resnet50: {accelerators: [a100, h100], au_floor_percent: 90}
    cosmoflow: {accelerators: [a100, h100], au_floor_percent: 70}
  direct_models: [unet3d]
  checkpointing_models: [unet3d]
  closed_keys:
    - dataset.num_files_train
    - dataset.num_subfolders_train
    - dataset.data_folder
    - reader.read_threads
    - reader.computation_threads
    - reader.transfer_size
    - reader.prefetch_size
    - reader.odirect
    - storage.storage_root
    - storage.storage_type
    - checkpoint.checkpoint_folder
  open_keys: [framework, dataset.format, dataset.num_samples_per_file, reader.data_loader]
  prefetch_sizes: [0, 1, 2]
  tolerates_less_than_sized: false
  memory_per_accelerator_gib: 0.5
