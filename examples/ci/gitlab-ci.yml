# Add this to .gitlab-ci.yml, and copy gate.sh and machine.sh to ci/. Then put your own build and
# program in the job gpubench-code. It needs a runner with GPUs and with gpubench on its PATH.
.gpubench:
  tags: [gpu]
  resource_group: gpubench # two jobs must not measure at once
  timeout: 30m
  after_script:
    - cat gpubench-out/summary.md || true
  artifacts:
    when: always
    expose_as: gpubench report
    paths: [gpubench-out/]
    reports:
      junit: gpubench-out/junit.xml

# Has this merge request made the program slower?
gpubench-code:
  extends: .gpubench
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # a shallow clone may lack the base
    BUILD: make -j8
  script:
    # The first is set only where the pipeline runs on the merged result.
    - export BASE="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - bash ci/gate.sh -- build/bench

# Has the machine become slower? The job above cannot see that, since it would slow both sides.
# To forget its baselines, run a pipeline on the main branch with RESET=true.
gpubench-machine:
  extends: .gpubench
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    RECORD: "true"
  cache:
    key: gpubench-h100 # give each kind of machine a name of its own
    paths: [gpubench-baselines]
  script:
    - bash ci/machine.sh
