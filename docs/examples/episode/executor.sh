# This executor is hasty: it drops repeats only once its packet holds that as a required fix.
if grep -q 'Remove the repeated'; then
    sort -u -o seeds.txt seeds.txt
    echo '{"summary": "Removed the repeats", "artifacts": ["seeds.txt"]}'
else
    sort -o seeds.txt seeds.txt
    echo '{"summary": "Sorted the list", "artifacts": ["seeds.txt"]}'
fi > "$CONTRAIL_REPORT"
