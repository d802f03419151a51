# Publishes a tag under this repository's owner. The logic is in tools/release; see docs/contributing/publishing.md.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

# Two runs for one tag must not push at the same time.
concurrency: release-${{ github.ref }}

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # The release and its files.
      packages: write # The image and the chart.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Install buildah, and an emulator for the arm64 build
        run: |
          sudo apt-get update
          sudo apt-get install --yes buildah qemu-user-static

      - name: Install the project
        run: make .venv/dev.installed

      # buildah and Helm both read Docker's logins.
      - name: Log in to the registry
        env:
          GH_TOKEN: ${{ github.token }}
        run: printenv GH_TOKEN | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin

      # Not through make, which would hand the tag's name to a shell.
      - name: Release
        env:
          GH_TOKEN: ${{ github.token }}
        run: >-
          .venv/bin/python -m tools.release --push
          --tag "$GITHUB_REF_NAME"
          --registry "ghcr.io/$GITHUB_REPOSITORY_OWNER"
          --github "$GITHUB_REPOSITORY"
          --platforms linux/amd64,linux/arm64
