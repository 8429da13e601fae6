rule play_and_refit:
    """One model plays the study's trials, and every model is fitted to it."""
    input: inputs(plan.recovery.simulate)
    output: stamps(layout.recovery_dir("model", "{model}"))
    params: job=settings(plan.recovery.simulate)
    log: "logs/recovery/model-{model}.log"
    threads: 8
    resources: mem_mb=memory(needs.fit)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule score_recovery:
    """Parameter recovery, and the model confusion matrix."""
    input: inputs(plan.recovery.summary)
    output: stamps(layout.recovery_dir("summary"))
    params: job=settings(plan.recovery.summary)
    log: "logs/recovery/summary.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule compare_regressors:
    """One model's regressors at other parameters, and against its rivals'."""
    input: inputs(plan.recovery.regressors)
    output: stamps(layout.recovery_dir("regressors", "{model}"))
    params: job=settings(plan.recovery.regressors)
    log: "logs/recovery/regressors-{model}.log"
    threads: 8
    resources: mem_mb=memory(needs.fit)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)
