name: donewhen
description: Lets a pull request through only if its checks pass, and no test was weakened to get there.

inputs:
  goal:
    description: The goal file, or `none` for the project's own tests. By default goal.yaml, if there is one.
    default: ""
  label:
    description: The label with which a maintainer accepts the changes to tests and protected files.
    default: tests-accepted
  working-directory:
    description: The project's folder in the checkout.
    default: "."
  token:
    description: Reads when the label was added. The checks do not get it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.13"
        update-environment: false # the project's checks keep their own Python

    - name: Install donewhen
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/donewhen"
        "$RUNNER_TEMP/donewhen/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - id: event
      name: Find the base, and look for the label
      shell: bash
      env:
        DONEWHEN_ACCEPT_LABEL: ${{ inputs.label }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        "$RUNNER_TEMP/donewhen/bin/python" -I -m donewhen.cli.github_event

    - id: audit
      name: Audit
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACCEPTED: ${{ steps.event.outputs.accepted }}
        BASE: ${{ steps.event.outputs.base }}
        DONEWHEN_ACCEPT_LABEL: ${{ inputs.label }}
        GOAL: ${{ inputs.goal }}
      run: |
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --no-tags --unshallow origin "+refs/heads/*:refs/remotes/origin/*" "$GITHUB_SHA"
        fi
        arguments=(--base "$BASE" --summary "$GITHUB_STEP_SUMMARY")
        if [ "$ACCEPTED" = true ]; then arguments+=(--accept "**"); fi
        case $GOAL in
          "") ;;
          none) arguments+=(--without-goal) ;;
          *) arguments+=("$GOAL") ;;
        esac
        "$RUNNER_TEMP/donewhen/bin/donewhen" audit "${arguments[@]}"
