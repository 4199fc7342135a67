# Builds and tests the wheels, and keeps them as artifacts of the run. It publishes nothing.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  compiled:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
        python: [cp311, cp312, cp313, cp314, cp315]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel==4.3.*"
      # pyproject.toml says how each wheel is built and tested.
      - run: python -m cibuildwheel --output-dir dist
        env:
          CIBW_BUILD: ${{ matrix.python }}-*
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.os }}-${{ matrix.python }}
          path: dist

  pure:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install build
      - run: RESPSTORE_PURE=1 python -m build
      - run: python tools/check-install dist/*.whl
      - name: Test the wheel
        run: |
          wheel=$(echo dist/*.whl)
          python -m pip install "${wheel}[dev]"
          rm -r respstore
          python -m pytest -p no:respstore -n auto
      - uses: actions/upload-artifact@v6
        if: matrix.os == 'ubuntu-latest' && matrix.python == '3.11'
        with:
          name: pure
          path: dist
