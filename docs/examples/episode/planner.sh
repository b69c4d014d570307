# A role reads its packet on stdin, and writes its report to the path in CONTRAIL_REPORT.
why='Nobody asked, but lists drift'
if grep -q 'tidy seeds.txt'; then why='New mail asks for it'; fi

cat > "$CONTRAIL_REPORT" <<REPORT
{"objective": "seeds.txt is sorted, and names each seed once", "why": "$why"}
REPORT
