name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  windows:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: windows-2025, target: windows-x64 }
          - { runner: windows-11-arm, target: windows-arm64 }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          architecture: x64 # not every package has a wheel for ARM64
      - uses: actions/cache@v4
        with:
          key: ${{ matrix.target }}-${{ hashFiles('vcpkg.json', 'tests/support/downloads.py') }}
          path: |
            ~/AppData/Local/vcpkg/archives
            ~/.cache/belay-tests
      # In the PowerShell that every Windows has, with the runner's own vcpkg.
      - shell: powershell
        run: |
          $env:VCPKG_ROOT = $env:VCPKG_INSTALLATION_ROOT
          scripts\test.ps1
      - uses: actions/upload-artifact@v4
        with:
          name: belay-${{ matrix.target }}
          path: build/belay.exe

  # Debian 12 has the versions of the linters that the project is held to. On x64, the script also
  # builds for the other targets, and tests them under wine and qemu.
  linux:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: linux-x64 }
          - { runner: ubuntu-24.04-arm, target: linux-arm64 }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    container:
      image: debian:12
      options: --init # collects the orphans that tests wait to see gone
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache@v4
        with:
          key: ${{ matrix.target }}-${{ hashFiles('scripts/cross/*', 'tests/*/downloads.py') }}
          path: |
            ~/.cache/belay-build
            ~/.cache/belay-tests
      - run: scripts/test
