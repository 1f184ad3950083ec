# Add to .gitlab-ci.yml (GitLab 16.1 or later), and set two CI/CD variables:
#   STOREBENCH_GIT_URL  storebench's https:// or ssh:// URL, with @TAG to pin a release
#   STOREBENCH_STORAGE  the folder to measure, which the runner must be able to write
#
# Choose a runner that mounts the storage and does nothing else, and raise STOREBENCH_SCALE until a
# checkpoint takes seconds. To start a new baseline, change the number in each "storebench-1".
storage:
  image: python:3.12
  tags: [storage]
  # Two runs at once would compete for the storage.
  resource_group: storage
  variables:
    STOREBENCH_RANKS: "2"
    STOREBENCH_SCALE: "0.001"
    STOREBENCH_SYSTEM: ci
    BASELINE_POLICY: pull
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        BASELINE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # A cache stays on its runner, unless your runners are set up to share one.
  cache:
    key: storebench-1
    paths: [storebench-results/]
    policy: $BASELINE_POLICY
    when: on_success
    # Without this, a merge request would not see a protected branch's cache. It also lets anyone
    # who can run a pipeline replace the baseline.
    unprotect: true
  before_script:
    - python3 -m venv .venv
    - .venv/bin/pip install "git+${STOREBENCH_GIT_URL:?}"
  # A lost cache looks like a first run. Once you have a baseline, remove the `if` below.
  script:
    - |
      if [ ! -d storebench-results ]; then
        echo "There is no baseline yet, so this run is compared with nothing."
        export STOREBENCH_ALLOW=no-baseline
      fi
      .venv/bin/pytest --pyargs storebench.suites.checkpointing \
        --sb-storage="${STOREBENCH_STORAGE:?}" --sb-baseline=storebench-results \
        --sb-gate-summary=summary.md --junitxml=junit.xml
  artifacts:
    when: always
    expose_as: storage gate
    paths: [summary.md, storebench-results/report.html]
    reports:
      junit: junit.xml
