# Save as .github/workflows/storage.yml, and set two repository variables:
#   STOREBENCH_GIT_URL  storebench's https:// or ssh:// URL, with @TAG to pin a release
#   STOREBENCH_STORAGE  the folder to measure, which the runner must be able to write
#
# Choose a runner that mounts the storage and does nothing else, and raise STOREBENCH_SCALE until a
# checkpoint takes seconds. To start a new baseline, change the number in each "storebench-1".
name: storage

# There is no pull_request trigger, because it would run the code of forks on your runner.
on:
  push:
  workflow_dispatch:
  schedule:
    # GitHub drops a cache after seven days without use.
    - cron: "17 3 * * *"

permissions:
  contents: read

# Two runs at once would compete for the storage.
concurrency:
  group: storage

jobs:
  gate:
    runs-on: [self-hosted, linux]
    env:
      STOREBENCH_GIT_URL: ${{ vars.STOREBENCH_GIT_URL }}
      STOREBENCH_STORAGE: ${{ vars.STOREBENCH_STORAGE }}
      STOREBENCH_RANKS: "2"
      STOREBENCH_SCALE: "0.001"
      STOREBENCH_SYSTEM: ci
    steps:
      # This also clears what an earlier job left in the workspace.
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install storebench
        run: |
          python -m venv .venv
          .venv/bin/pip install "git+${STOREBENCH_GIT_URL:?}"

      # A cache cannot be changed, so each has a key of its own, and the prefix finds the newest.
      - name: Restore the baseline
        id: baseline
        uses: actions/cache/restore@v4
        with:
          path: storebench-results
          key: storebench-1-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: storebench-1-

      # A lost cache looks like a first run. Once you have a baseline, remove the `if` below.
      - name: Measure and compare
        run: |
          if [ ! -d storebench-results ]; then
            echo "::warning::There is no baseline yet, so this run is compared with nothing."
            export STOREBENCH_ALLOW=no-baseline
          fi
          .venv/bin/pytest --pyargs storebench.suites.checkpointing \
            --sb-storage="${STOREBENCH_STORAGE:?}" --sb-baseline=storebench-results \
            --sb-gate-summary="$GITHUB_STEP_SUMMARY" --junitxml=junit.xml

      - name: Update the baseline
        # A scheduled run is always of the default branch.
        if: >-
          success() && (github.event_name == 'schedule' ||
          github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
        uses: actions/cache/save@v4
        with:
          path: storebench-results
          key: ${{ steps.baseline.outputs.cache-primary-key }}

      - name: Publish the JUnit file and the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: storebench-${{ github.run_attempt }}
          path: |
            junit.xml
            storebench-results/report.html
