# A GitHub Actions workflow that lets a pull request through only if goal.yaml is proved against its base.
name: donewhen
on: pull_request

permissions:
  contents: read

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
      # Set the repository variable DONEWHEN_GIT_URL to where donewhen's repository is. Install what your checks need too.
      - run: pip install "git+$DONEWHEN_GIT_URL" pytest
        env:
          DONEWHEN_GIT_URL: ${{ vars.DONEWHEN_GIT_URL }}
      - run: donewhen audit --base "origin/$GITHUB_BASE_REF"
      - if: always()
        run: cat .donewhen/*/completion-audit.md >> "$GITHUB_STEP_SUMMARY"
