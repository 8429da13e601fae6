rule prepare_run:
    """Smooth, mask and scale one run, once for all GLMs."""
    input: inputs(plan.imaging.prepare)
    output: stamps(layout.prepared_stamp("{run}"))
    params: job=settings(plan.imaging.prepare)
    log: "logs/prepare/{run}.log"
    resources: mem_mb=memory(needs.preparing)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule build_designs:
    """One participant's designs, without images."""
    input: inputs(plan.imaging.regressors)
    output: stamps(layout.designs_dir("{glm}", "{participant}"))
    params: job=settings(plan.imaging.regressors)
    log: "logs/regressors/{glm}_{participant}.log"
    resources: mem_mb=memory(needs.designs)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule fit_glm:
    """One participant's contrast maps."""
    input: inputs(plan.imaging.first_level)
    output: stamps(layout.first_level_dir("{glm}", "{participant}"))
    params: job=settings(plan.imaging.first_level)
    log: "logs/first_level/{glm}_{participant}.log"
    resources: mem_mb=memory(needs.images)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)
