# One failed job should not keep the others from finishing.
keep-going: true
# Runs have locks of their own that die with their process; Snakemake's would outlast a kill -9.
nolock: true
rerun-incomplete: true
scheduler: greedy
# Progress and results in place of Snakemake's log, which stays in .snakemake/log/.
logger: seedbed
