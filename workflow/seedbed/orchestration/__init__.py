"""All that knows Snakemake, and the entry point of its jobs."""
