# Set-up: docs/reference/publishing.md.
name: Publish

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: publish

jobs:
  record:
    if: github.ref == 'refs/heads/main'
    strategy:
      matrix:
        model: ${{ fromJSON(vars.GPU_MODELS || '["h100"]') }}
    runs-on: [self-hosted, gpu, "${{ matrix.model }}"]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: python3 noxfile.py -s environment
      - run: .nox/environment/bin/katas record
      # Only what this GPU wrote: its stale copies of other models' records must not replace theirs.
      - name: Collect the new records
        run: |
          mkdir -p build/records
          git ls-files -z --modified --others --exclude-standard -- snippets examples |
            xargs -0 --no-run-if-empty cp --parents --target-directory build/records
      - uses: actions/upload-artifact@v7
        with:
          name: records-${{ matrix.model }}
          path: build/records
          if-no-files-found: ignore

  build:
    needs: record
    runs-on: [self-hosted, gpu, "${{ fromJSON(vars.GPU_MODELS || '[\"h100\"]')[0] }}"]
    timeout-minutes: 120
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: records-*
          merge-multiple: true
      - id: pages
        uses: actions/configure-pages@v6
      - run: python3 noxfile.py -s tests
      - run: python3 noxfile.py -s docs -- --require-gpu --require-editor
        env:
          KATAS_SITE_URL: ${{ steps.pages.outputs.base_url }}
          KATAS_REPO_URL: ${{ github.server_url }}/${{ github.repository }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  deploy:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
