# A GitHub Actions workflow that gates pull requests and a merge queue with donewhen. docs/github.md explains it.
name: donewhen
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions:
  contents: read
  # These two tell which commit a maintainer labelled.
  actions: read
  pull-requests: read

# An older run that ends later must not have the last word.
concurrency:
  group: donewhen-${{ github.ref }}
  cancel-in-progress: true

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install pytest # and whatever else your checks need
      - uses: your-team/donewhen@main # where your copy of donewhen is
