name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sweep:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        store: [memory]
        shard: [1, 2, 3, 4]
        include:
          - { store: sqlite, shard: 5 }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: Swatinem/rust-cache@v2
      - run: cargo build --profile checked --locked
      # The shards divide one range of seeds, which starts at the same value in each job and differs each night.
      - name: Sweep fresh seeds
        shell: bash
        env:
          STORE: ${{ matrix.store }}
          SHARD: ${{ matrix.shard }}/5
        run: |
          mkdir findings && cd findings
          ../target/checked/redeal sim --from "$((GITHUB_RUN_ID << 24))" --shard "$SHARD" --for 30m --store "$STORE" \
            --keep-going --require-coverage --junit junit.xml | tee report.txt
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('findings/report.txt') != '' }}
        run: sed 's/^/    /' findings/report.txt >> "$GITHUB_STEP_SUMMARY"
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: sweep-${{ matrix.shard }}
          path: findings

  slow-checks:
    runs-on: ubuntu-latest
    container:
      image: rust:1.100-bookworm
      options: --init
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        script: [benchmarks, check, frameworks, fuzz-commands, packages, readme, real-servers, reference-agents, tools]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: rustup component add clippy
      - uses: Swatinem/rust-cache@v2
      - run: bash .ci/nightly/${{ matrix.script }}

  planted-bugs:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked --test sim -- --ignored --nocapture bugs::each_bug

  mutants:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: Swatinem/rust-cache@v2
      # Status 2 means that a mutant survived. Some change no behaviour, so survivors are listed and do not fail the job.
      - run: .ci/mutants --shard "$((GITHUB_RUN_NUMBER % 15))/15" || [ $? -eq 2 ]
      - run: sed 's/^/    /' target/mutants.out/missed.txt >> "$GITHUB_STEP_SUMMARY"

  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        target: [schema, engine, record, schedule]
    env:
      RUSTUP_TOOLCHAIN: nightly
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install nightly --profile minimal
      - run: cargo install --locked cargo-fuzz@0.13.2
      # Each night resumes from the inputs that the last one found.
      - uses: actions/cache/restore@v6
        with:
          path: fuzz/corpus/${{ matrix.target }}
          key: corpus-${{ matrix.target }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.target }}-
      - run: cargo fuzz run ${{ matrix.target }} -- -max_total_time=1800
      # actions/cache alone would save nothing after a finding.
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v6
        with:
          path: fuzz/corpus/${{ matrix.target }}
          key: corpus-${{ matrix.target }}-${{ github.run_id }}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: fuzz-${{ matrix.target }}
          path: fuzz/artifacts

  targets:
    runs-on: ubuntu-latest
    container:
      image: rust:1.100-bookworm
      options: --init
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup component add clippy
      - run: .ci/targets
