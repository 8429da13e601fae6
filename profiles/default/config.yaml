cores: all
keep-going: true          # one participant's bad file does not waste the others' work
rerun-incomplete: true    # redo whatever a killed run left half-written
scheduler: greedy         # the default solves an integer program before every job
scheduler-subsample: 200  # weighing every waiting job each time would take quadratic time
force-use-threads: true   # jobs get their processes from latentbold, with the imports done
