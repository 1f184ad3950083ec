site_name: storebench
site_description: How well does your storage serve machine learning?
site_dir: build/site
# The built site then opens from a folder too. Only its search needs `mkdocs serve`.
use_directory_urls: false

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from another host.
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_style: xcode}
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start here: index.md
  - Tutorials:
      - tutorials/first-measurement.md
      - tutorials/tune-a-mount.md
      - tutorials/size-storage.md
      - tutorials/gate-ci.md
      - tutorials/your-own-job.md
      - tutorials/cluster-or-cloud.md
      - tutorials/submission.md
  - How-to guides:
      - guides/running.md
      - guides/storage.md
      - guides/object-storage.md
      - guides/clusters.md
      - guides/kubernetes.md
      - guides/sweeps.md
      - guides/gate.md
      - guides/traces.md
      - guides/own-workloads.md
      - guides/definitions.md
      - guides/backends.md
      - guides/from-mlpstorage.md
  - Suites:
      - suites/checkpointing.md
      - suites/training.md
      - suites/datasets.md
      - suites/ingestion.md
      - suites/inference.md
      - suites/pipeline.md
      - suites/vector.md
      - suites/replay.md
  - Explanation:
      - explanation/timing.md
      - explanation/evidence.md
      - explanation/verdicts.md
      - explanation/gate-method.md
      - explanation/sizing.md
      - explanation/performance.md
      - explanation/architecture.md
  - Reference:
      - reference/glossary.md
      - reference/options.md
      - reference/commands.md
      - reference/parameters.md
      - reference/metrics.md
      - reference/rules.md
      - reference/presets.md
      - reference/training-models.md
      - reference/api.md
      - reference/results.md
      - reference/schemas.md
      - reference/gate.md
      - reference/doctor.md
      - reference/sizing-warnings.md
      - reference/trace-formats.md
      - reference/replay-calls.md
      - reference/submission.md
      - reference/mlpstorage.md
