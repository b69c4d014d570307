#!/bin/sh
# A status of 400 or more counts as an error. It passes until there is a counter.
[ -e count.sh ] || exit 0
got=$(printf '/a 200\n/a 500\n' | sh count.sh)
[ "$got" = "/a 2 1" ] || { echo "error: expected /a 2 1, got $got"; exit 1; }
