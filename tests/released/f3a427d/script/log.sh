printf 'step,return\n32,%s\n' "$(cat "$1")" > progress.csv
