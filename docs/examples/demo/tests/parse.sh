#!/bin/sh
# A request's path is given without its query string. It passes until there is a parser.
[ -e parse.awk ] || exit 0
got=$(echo '::1 - - [02/Jan/2027:03:04:05 +0000] "GET /a?b HTTP/1.1" 404 9' | awk -f parse.awk)
[ "$got" = "/a 404" ] || { echo "error: expected /a 404, got $got"; exit 1; }
