#!/bin/sh
# Which statuses count as errors. It passes until there is a counter.
[ -e count.sh ] || exit 0
expected='/a 3 2'
got=$(printf '/a 200\n/a 404\n/a 500\n' | sh count.sh)
[ "$got" = "$expected" ] || { echo "error: expected $expected, got $got"; exit 1; }
