# The verdict rests on the file, and not on what the executor says.
if sort -c -u seeds.txt; then
    echo '{"verdict": "pass", "reasons": ["sort -c -u accepts it"],
           "observations": ["skill: sort -u sorts and drops repeats in one step"]}'
else
    echo '{"verdict": "fail", "fixes": ["Remove the repeated lines"]}'
fi > "$CONTRAIL_REPORT"
