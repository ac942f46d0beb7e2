# A GitHub Actions workflow that lets a pull request through only if goal.yaml is proved against its base.
# With no goal file, the project's own tests are the goal.
# It needs no secret, variable or write access, so it works for a pull request from a fork.
#
# GitHub runs a pull request's own version of this file, so by itself a pull request could switch its gate off. Prevent
# that in the repository's settings: require the check `audit`, and require a code owner's review with this line in
# .github/CODEOWNERS, which GitHub reads from the base branch:
#
#     /.github/ @your-team/maintainers
#
# An organisation can instead name this workflow in a ruleset, which then runs the version on the branch that it names.
#
# A maintainer accepts changed tests by adding the label `tests-accepted`. That holds for the commit that was labelled:
# after another push, take the label off and add it again.
name: donewhen
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

env:
  DONEWHEN_SOURCE: git+https://git.example.com/team/donewhen # where your copy of donewhen is

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the audit needs the merge base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$DONEWHEN_SOURCE" pytest # and whatever else your checks need
      - name: Audit
        env:
          ACCEPTED: ${{ github.event.action == 'labeled' && github.event.label.name == 'tests-accepted' }}
        run: |
          accept=()
          if [ "$ACCEPTED" = true ]; then accept=(--accept '**'); fi
          donewhen audit --base "origin/$GITHUB_BASE_REF" "${accept[@]}"
      - if: always()
        # GitHub drops a summary over 1 MiB.
        run: head -q -c 1000000 .donewhen/*/completion-audit.md >> "$GITHUB_STEP_SUMMARY"
