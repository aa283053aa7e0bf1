# Copy this to .github/workflows/gpubench.yml, and gate.sh and machine.sh to ci/. Then put your own
# build and program in the job "code".
# It needs a runner with GPUs and with gpubench on its PATH. Have one runner on each machine, so that
# two jobs never measure at once. Do not let a public repository's pull requests run on it unreviewed.
name: gpubench

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      reset:
        description: Forget the machine's baselines, after a change that was meant
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  # Has this pull request made the program slower?
  code:
    if: github.event_name == 'pull_request'
    runs-on: [self-hosted, linux]
    timeout-minutes: 30
    steps:
      # This checks out the pull request merged into its base, which is then the first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2

      - name: Build both sides and time them
        run: bash ci/gate.sh -- build/bench
        env:
          BASE: HEAD^1
          BUILD: make -j8

      - name: Publish the summary
        if: ${{ !cancelled() && hashFiles('gpubench-out/summary.md') != '' }}
        run: cat gpubench-out/summary.md >>"$GITHUB_STEP_SUMMARY"

      - name: Publish the report, its HTML and its JUnit
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gpubench-code-${{ github.run_attempt }}
          path: gpubench-out

  # Has the machine become slower? The job above cannot see that, since it would slow both sides.
  machine:
    if: github.event_name != 'pull_request'
    runs-on: [self-hosted, linux]
    timeout-minutes: 30
    env:
      RECORD: ${{ github.ref == 'refs/heads/main' }}
      RESET: ${{ inputs.reset }}
      # Give each kind of machine a name of its own.
      KEY: gpubench-h100-
    steps:
      - uses: actions/checkout@v4

      # A cache cannot be changed, so each job saves a new one and the next takes the latest.
      - name: Restore the baselines
        uses: actions/cache/restore@v4
        with:
          path: gpubench-baselines
          key: ${{ env.KEY }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.KEY }}

      - name: Measure and compare
        run: bash ci/machine.sh

      - name: Keep the baselines
        if: env.RECORD == 'true'
        uses: actions/cache/save@v4
        with:
          path: gpubench-baselines
          key: ${{ env.KEY }}${{ github.run_id }}-${{ github.run_attempt }}

      - name: Publish the summary
        if: ${{ !cancelled() && hashFiles('gpubench-out/summary.md') != '' }}
        run: cat gpubench-out/summary.md >>"$GITHUB_STEP_SUMMARY"

      - name: Publish the report, its HTML and its JUnit
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gpubench-machine-${{ github.run_attempt }}
          path: gpubench-out
