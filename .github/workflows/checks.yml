# Hosted runners only: code from a pull request must never reach a GPU runner.
name: Checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # browser builds the site, and tests it in the Chromium and the Firefox of the runner's image.
        session: [lint, tests, browser, compat(3.6.0), compat(3.9.0)]
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu  # torch without CUDA's gigabytes
      SESSION: ${{ matrix.session }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: python3 noxfile.py -s "$SESSION"
