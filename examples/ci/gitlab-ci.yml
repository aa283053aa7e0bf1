# Add this to .gitlab-ci.yml, and copy gate.sh to ci/gate.sh. It needs a runner with GPUs and with
# gpubench on its PATH. To forget the baselines, run a pipeline on the main branch with RESET=true.
gpubench:
  tags: [gpu]
  resource_group: gpubench # two jobs must not measure at once
  timeout: 30m
  variables:
    RECORD: "false"
    CACHE_POLICY: pull
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        RECORD: "true"
        CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  cache:
    key: gpubench-h100 # give each kind of machine a name of its own
    paths: [gpubench-baselines]
    policy: $CACHE_POLICY
    # Merge requests could not read the main branch's cache otherwise. Any branch can then write it.
    unprotect: true
  script:
    - bash ci/gate.sh
  after_script:
    - cat gpubench-out/summary.md || true
  artifacts:
    when: always
    expose_as: gpubench report
    paths: [gpubench-out/]
    reports:
      junit: gpubench-out/junit.xml
