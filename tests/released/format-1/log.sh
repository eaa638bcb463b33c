printf "step,return\n32,-900\n64,-%s\n" "$1" > returns.csv
