#!/bin/sh
# Writes format-N.tar.gz: a home and a workspace as a contrail of format N left them in mid-flight.
# Usage: make.sh PATH-TO-THAT-CONTRAIL N
set -eu
contrail=$(realpath "$1")
archive=$(realpath "$(dirname "$0")")/format-$2.tar.gz
SANDBOX=$(mktemp -d)
trap 'rm -rf "$SANDBOX"' EXIT
export SANDBOX HOME="$SANDBOX/home" CONTRAIL_HOME="$SANDBOX/journal" USER=tester GIT_CONFIG_NOSYSTEM=1
mkdir "$HOME" "$SANDBOX/work space"
cd "$SANDBOX/work space"

git init -q -b main --template=
git config user.name tester
git config user.email tester@localhost
printf '.ai/\ndag.json\n' >.gitignore
git add . && git commit -qm Start
cat >dag.json <<'JSON'
{
  "nodes": [
    {"id": "landed", "description": "Land", "mutating": true, "run": "echo landed >> landed"},
    {"id": "failed", "description": "Fail until mended", "mutating": true,
     "run": "echo failed > failed; test -e \"$SANDBOX/mended\""},
    {"id": "running", "description": "Run until mended", "mutating": true,
     "run": "echo begun > running; test -e \"$SANDBOX/mended\" || { ps -o pgid= $$ > \"$SANDBOX/group\"; sleep 600; }; echo ended >> running"},
    {"id": "parked", "description": "Decide", "gate": {"reversibility": "expensive", "options": [
      {"label": "on", "leads_to": "last"}, {"label": "off", "leads_to": "ABANDON"}]}},
    {"id": "last", "description": "Gather", "mutating": true,
     "run": "cat landed failed running > last", "check": "test -s last"}
  ],
  "paths": [{"id": "p", "edges": [["landed", "failed"], ["landed", "running"], ["landed", "parked"],
    ["failed", "last"], ["running", "last"], ["parked", "last"]]}]
}
JSON

"$contrail" flight run dag.json --path p &
driver=$!
has() { "$contrail" log --json | grep -q "\"type\":\"$1\""; }
until [ -s "$SANDBOX/group" ] && has leg_failed && has gate_parked; do
    kill -0 $driver
    sleep 0.2
done
kill -s KILL -- $driver "-$(tr -d ' ' <"$SANDBOX/group")"
wait $driver || true
"$contrail" rebuild
tar -C "$SANDBOX" --owner=0 --group=0 --numeric-owner --sort=name -czf "$archive" journal "work space"
