#!/bin/sh
# Runs each other script here, and counts them as a test runner would.
passed=0 failed=0
for script in tests/*.sh; do
    [ "$script" = tests/run.sh ] && continue
    if sh "$script"; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
done
printf '# pass %d\n# fail %d\n' "$passed" "$failed"
[ "$failed" -eq 0 ]
