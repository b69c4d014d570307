#!/bin/sh
# A worker and a reviewer that misbehave, by chances that follow from the seed and the attempt.
packet=$(cat)
name=$CONTRAIL_NODE.$CONTRAIL_ATTEMPT
roll=$(($(echo "$SOAK_SEED $name ${#packet}" | cksum | cut -d' ' -f1) % 40))

case $packet in *'"task":"review"'*)
    case $roll in
    0) exit 1 ;;
    1 | 2) echo '{"approve": false, "findings": ["Say more"]}' ;;
    *) echo '{"approve": true, "findings": []}' ;;
    esac >"$CONTRAIL_REPORT"
    exit
    ;;
esac

# A repair mends whatever an earlier attempt did.
rm -f soak/red
sed -i '/^<<<<<<< /d; /^=======$/d; /^>>>>>>> /d' soak/shared
echo "$name" >>"soak/$CONTRAIL_NODE"
echo "made $name"
sleep "0.$((roll % 5))"

case $roll in
0 | 1 | 2) touch soak/red ;;
3 | 4 | 5 | 6) echo "$name" >>soak/shared ;;
7) rm soak/protected ;;
8) exit 1 ;;
9) sleep 1000 ;;
10) kill -KILL $$ ;;
11) git add -A && git commit -qm Mine ;;
12) git switch -qc elsewhere && git add -A && git commit -qm Elsewhere ;;
13) echo aside >soak/aside && git stash -qu -- soak/aside ;;
14) echo intruder >"$CONTRAIL_WORKSPACE/intruder" ;;
15) git -C "$CONTRAIL_WORKSPACE" branch -f flight/p HEAD ;;
16) setsid sleep 1000 >/dev/null 2>&1 & ;;
17) echo '{"done_condition_met": false, "question": "Which?"}' >"$CONTRAIL_REPORT" && exit ;;
18) echo 'not JSON' >"$CONTRAIL_REPORT" && exit ;;
19 | 20)
    case $packet in *'"continued":true'*) ;; *)
        echo "{\"retry_after_secs\": 1, \"outage\": $([ "$roll" = 19 ] && echo true || echo false)}" >"$CONTRAIL_REPORT"
        exit 75
        ;;
    esac
    ;;
esac
echo '{"done_condition_met": true, "what_proved": "It is written", "tokens": 1}' >"$CONTRAIL_REPORT"
