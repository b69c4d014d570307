# Runs each command that prints JSON. For each it prints a name, that JSON, and the exit code.
# $0 is the folder of examples.
step() {
    echo "> $1"
    shift
    contrail "$@" 2>/dev/null
    echo "exit $?"
}
reasons='--predicted this --observed that --gap some'

cat >dag.json <<'END'
{"nodes": [
  {"id": "a", "description": "Land", "mutating": true, "check": "test -s a",
   "run": "echo a > a; echo '{\"what_proved\": \"A\", \"tokens\": 5, \"cold_questions\": [\"B?\"]}' > \"$CONTRAIL_REPORT\""},
  {"id": "red", "description": "Fail", "mutating": true, "run": "echo red > red", "check": "echo no; test -e \"$SANDBOX/mended\""},
  {"id": "bad", "description": "Fail too", "run": "false"},
  {"id": "spare", "description": "Stand in", "run": "true"},
  {"id": "g", "description": "Decide", "gate": {"reversibility": "expensive",
   "options": [{"label": "on", "summary": "Go on", "leads_to": "z"}, {"label": "stop", "leads_to": "ABANDON"}]}},
  {"id": "z", "description": "End", "run": "true"}],
 "pruned": [{"id": "spare", "sibling_of": "bad", "reason": "Slower"}],
 "paths": [{"id": "p", "thesis": "It works", "nodes": ["red", "bad"], "edges": [["a", "g"]]},
           {"id": "q", "edges": [["a", "z"]]}]}
END
echo '{"nodes": [{"id": "a", "descr": 1}], "paths": []}' >"$SANDBOX/bad.json"
step validate flight validate dag.json --json
step validate-bad flight validate "$SANDBOX/bad.json" --json
step menu flight menu dag.json --json
step rehearse flight rehearse dag.json --path p --json
step faults flight rehearse dag.json --path p --faults --json
step run flight run dag.json --path p --jobs 1 --budget-tokens 1000 --json
step status flight status p --json
step why flight why p --json
step why-node flight why p z --json
step list flight list --json
step graph flight graph p --json
step inbox inbox --json
step retry flight retry p bad --json
step resume flight resume p --json
step reroute flight reroute p bad --to spare --json
touch "$SANDBOX/mended"
step accept flight accept p red --json
step refused flight answer p g --pick on --json
step answer flight answer p g --pick on $reasons --json
sed 's/"End"/"The end"/' dag.json >"$SANDBOX/amended.json"
step amend flight amend p "$SANDBOX/amended.json" --json
step pause flight pause p --json
step complete flight resume p --json
step report-card flight report-card p --json
step fork flight fork p --at 1 --as other --json
step abandon flight abandon other --json
step arm flight arm dag.json --path q --json
step next flight next q
step report flight report q a --failed 'It would not' --json

cp -R "$0/episode" "$SANDBOX/agent" && cd "$SANDBOX/agent" || exit
step episode-run episode run --domain garden --title 'Tidy the seed list' --json
step observations episode observations --json
step todo-add episode todo add 'Mend links' --json
step todo-list episode todo list --json
step timer-add episode timer add --time 23:59 --date 2100-01-02 'Water' --json
step timer-list episode timer list --json
step begin episode begin --heartbeat 2100-01-02T03:00 --domain docs --title 'Repair links' --json
step planner episode packet planner --json
step plan episode plan --objective 'Every link resolves' --json
step executor episode packet executor --json
step executed episode executed --summary 'Mended two' --json
step evaluator episode packet evaluator --json
step evaluate episode evaluate --verdict pass --reason 'It is clean' --json
step block episode block --reason 'Too late' --json
step close episode close --outcome 'Two were dead' --json
step episode-list episode list --json
step episode-show episode show seed --json
step stats episode stats --json
step episode-import episode import --json

name=miadiRun-2610121041-beds
step create mission create $name --text-file contrail.toml --json | tee "$SANDBOX/created"
trace=$(grep -Eo '"[0-9a-f]{32}"' "$SANDBOX/created" | head -n 1 | tr -d '"')
step resolve mission resolve $name --json
step resolve-trace mission resolve "$trace" --json
step prepare mission prepare --prompt $name --version 1 --trace "$trace" --episode garden --seat-command true --json
step unauthorized mission launch $name.v1 --json
step prompt mission prompt $name.v1 --json
step observe mission observe $name.v1 --kind research --summary 'Read it' --json
step mission-show mission show $name.v1 --json
step mission-list mission list --json
step mission-sync mission sync --json

export INFLIGHT_SESSION_ID=w7
contrail inflight init >/dev/null
step path inflight path --json
step me inflight me --json
step add inflight add 'mailer: not pushed' 'Needs a key.' --json
for query in brief sessions log check trim audit; do step "tracker-$query" inflight $query --json; done
step tracker-show inflight show mailer --json
step history inflight history mailer --json
step adapter inflight adapter status claude-code --json
step plugins inflight plugin list --json

step append append note/n noted --data '{"n": 1}' --key once --json
step conflict append note/n noted --expect-version 0 --json
step log log --json
step streams streams --json
step head head --json
step replay replay note/n --json
step steps replay note/n --steps --json
step rebuild rebuild --check --json
step verify verify --json
contrail export >"$SANDBOX/export"
step verify-file verify --file "$SANDBOX/export" --json
step backup backup "$SANDBOX/backup" --json
step recover recover "$SANDBOX/saved" --json
cd "$SANDBOX" && mv agent moved || exit
step relocate relocate "$SANDBOX/agent" "$SANDBOX/moved" --json
step doctor doctor --json
CONTRAIL_HOME=$SANDBOX/other step import import "$SANDBOX/export" --json
