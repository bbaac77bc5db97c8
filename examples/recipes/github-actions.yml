# Checks models/ in four shards. It expects csmv on the runners' PATH.
name: models
on: [push]
jobs:
  check:
    runs-on: self-hosted
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      # A shard with a failed property exits with 1. The verdict on all of them is merge's.
      - run: csmv check models --shard ${{ matrix.shard }}/4 --format json > shard-${{ matrix.shard }}.json || true
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.json
  merge:
    needs: check
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - run: csmv merge shard-*.json --report report.html
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.html
