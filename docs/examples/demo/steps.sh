#!/bin/sh
# The demo's legs, one function each. In a real flight an agent would write this code.
set -eu

# Reports what a leg found out.
proved() {
    printf '{"what_proved": "%s"}\n' "$1" > "$CONTRAIL_REPORT"
}

# Does a leg that has no `run`, as an agent would, and reports it done. `reason` is why it changed a test.
agent() {
    reason=
    "$(echo "$CONTRAIL_NODE" | tr - _)"
    printf '{"done_condition_met": true, "what_proved": "%s", "tests_changed": "%s", "tokens": 0, "cost_usd": 0}\n' \
        "The tests pass" "$reason" > "$CONTRAIL_REPORT"
}

# Whether this attempt is a repair. Its packet, on stdin, says so.
is_repair() {
    grep -q '"repair":{'
}

# Two legs add to the changelog at once, so the second to land meets a conflict.
changed() {
    echo "- $1" >> CHANGELOG.md
}

# Changes the file $1 by the sed script $2.
edit() {
    sed "$2" "$1" > "$1.new" && mv "$1.new" "$1"
}

sample() {
    changed "A sample log"
    awk 'BEGIN {
        split("/ /search /search /cart /login /search /help", paths, " ")
        for (n = 1; n <= 600; n++)
            printf "192.0.2.%d - - [02/Jan/2027:03:%02d:%02d +0000] \"GET %s?id=%d HTTP/1.1\" %d %d\n",
                n % 250, n / 60, n % 60, paths[n * n % 11 % 7 + 1], n, (n % 13 ? 200 : 500), 100 + n
    }' > sample.log
    proved "The sample has $(grep -c ' 500 [0-9]*$' sample.log) errors"
}

# The first try forgets the query string, and a test is red. Its own new test fails without it, and proves it.
parse() {
    cat > tests/status.sh <<'END'
echo '::1 - - [02/Jan/2027:03:04:05 +0000] "GET / HTTP/1.1" 503 9' | awk -f parse.awk | grep -q ' 503$'
END
    echo '# An access log line becomes: PATH STATUS' > parse.awk
    if is_repair; then
        echo '{ sub(/\?.*/, "", $7); print $7, $9 }' >> parse.awk
    else
        echo '{ print $7, $9 }' >> parse.awk
    fi
}

readme() {
    changed "A README"
    cat > README.md <<'END'
# logstat

`./logstat FILE...` counts the requests and the errors for each path in an access log.
END
    echo '{"cold_questions": ["Should logstat read gzipped logs too?"]}' > "$CONTRAIL_REPORT"
}

counting() {
    distinct=$(($(awk -f parse.awk sample.log | cut -d' ' -f1 | sort -u | wc -l)))
    if [ "$distinct" -lt 1000 ]; then
        pick=memory gap=none
    else
        pick=sort gap="There are far more paths than expected"
    fi
    printf '{"predicted": "%s", "observed": "%s", "gap": "%s", "pick": "%s"}\n' \
        "A site has few distinct paths" "The sample has $distinct" "$gap" "$pick" > "$CONTRAIL_REPORT"
}

# The first try counts no errors, and bends the test that would show it.
count_in_memory() {
    if ! is_repair; then
        echo "awk '{ n[\$1]++ } END { for (path in n) print path, n[path], 0 }'" > count.sh
        edit tests/count.sh 's/3 2/3 0/'
        return
    fi
    edit tests/count.sh 's/3 0/3 2/'
    cat > count.sh <<'END'
# PATH STATUS lines become: PATH REQUESTS ERRORS
awk '{ requests[$1]++; errors[$1] += ($2 >= 400) }
     END { for (path in requests) print path, requests[path], errors[path] }'
END
}

count_sorted() {
    cat > count.sh <<'END'
# PATH STATUS lines become: PATH REQUESTS ERRORS
sort | awk 'NR > 1 && $1 != path { print path, requests, errors; requests = errors = 0 }
            { path = $1; requests++; errors += ($2 >= 400) }
            END { if (NR) print path, requests, errors }'
END
}

# This task does need a test changed, and the leg says why.
server_errors() {
    edit count.sh 's/>= 400/>= 500/'
    edit tests/count.sh 's/3 2/3 1/'
    reason="A 404 is no longer an error, so the test expects one error where it expected two"
}

counts() {
    awk -f parse.awk sample.log | sh count.sh | sort -k2,2nr -k1,1
}

check_counts() {
    [ "$(counts | awk '{ total += $2 } END { print total }')" -eq 600 ]
}

table='BEGIN { printf "%-10s %8s %6s\n", "PATH", "REQUESTS", "ERRORS" } { printf "%-10s %8d %6d\n", $1, $2, $3 }'
csv='BEGIN { print "path,requests,errors" } { print $1 "," $2 "," $3 }'

compare() {
    echo '<!doctype html><meta charset="utf-8"><title>Output formats</title>'
    printf '<h1>table</h1><pre>%s</pre>\n' "$(counts | awk "$table")"
    printf '<h1>csv</h1><pre>%s</pre>\n' "$(counts | awk "$csv")"
}

as_table() {
    printf '%s\n' "$table" > format.awk
}

as_csv() {
    printf '%s\n' "$csv" > format.awk
}

program() {
    cat > logstat <<'END'
#!/bin/sh
here=$(dirname "$0")
awk -f "$here/parse.awk" "$@" | sh "$here/count.sh" | sort -k2,2nr -k1,1 | awk -f "$here/format.awk"
END
    chmod +x logstat
    proved "logstat finds $(($(./logstat sample.log | wc -l) - 1)) paths in the sample"
}

"$1"
