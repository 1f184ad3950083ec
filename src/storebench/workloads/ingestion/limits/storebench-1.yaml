models: [images, text, clicks]
closed_keys: [raw.files, run.threads, run.repeats]
figures:
  memory_multiple: 2
  raw_files: 1000000
  land_repeats: 3
  pack_repeats: 3
