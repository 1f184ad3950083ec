checkpointing:
  closed_ranks: {llama3-8b: 8, llama3-70b: 64, llama3-405b: 512, llama3-1t: 1024}
  subset_models: [llama3-8b]
  subset_ranks: 8
  subset_on_one_host: false
  ranks_per_host: 4
  written_ranks_per_host: 5  # One sentence asks this of CLOSED, though the table allows 4.
  accelerator_memory_gb: {b200: 180, mi355: 288}
  checkpoints: 10
  open_may_change_counts: true
  any_split: false
  read_gap_s: 30
  cache_memory_multiple: 3
  remap_adds_to_read_time: false
  remap_follows_capabilities: true
training:
  models:
    unet3d: {accelerators: [b200], au_floor_percent: 90}
    retinanet: {accelerators: [b200, mi355], au_floor_percent: 85}
  direct_models: [unet3d]
  checkpointing_models: []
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
    - storage.storage_options.prefetch_window
    - checkpoint.checkpoint_folder
    # The official tool sets these itself.
    - dataset.skip_listing
    - dataset.listing_validation_interval
    - dataset.num_files_generated
    - dataset.total_disk_bytes
    - storage.storage_options.storage_library
    - storage.storage_options.uri_scheme
    - storage.s3_force_path_style
  open_keys: [framework, dataset.format, dataset.num_samples_per_file, reader.data_loader]
  prefetch_sizes: [0, 1, 2]
  tolerates_less_than_sized: true
  memory_per_accelerator_gib: 0.5
