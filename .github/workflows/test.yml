name: test

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # some tests open the state of earlier releases
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install bubblewrap, and let it make user namespaces
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y bubblewrap just
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          bwrap --unshare-user --ro-bind / / true
      - run: make lint
      - run: make test
      - run: make test-slow

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: make demo
      - run: make test
        if: ${{ !cancelled() }}
      - run: make test-slow
        if: ${{ !cancelled() }}
