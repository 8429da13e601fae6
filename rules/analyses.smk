rule summarise:
    """Behavioural summaries and the tests on them."""
    input: inputs(plan.behaviour.summaries)
    output: stamps(layout.analysis_dir("summaries"))
    params: job=settings(plan.behaviour.summaries)
    log: "logs/analyses/summaries.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule learning_curve:
    """Observed behaviour against the models' predictions."""
    input: inputs(plan.behaviour.curve)
    output: stamps(layout.analysis_dir("curve", "{name}"))
    params: job=settings(plan.behaviour.curve)
    log: "logs/analyses/curve-{name}.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule mixed_model:
    """A trial-wise measure regressed on each model's latent variables."""
    input: inputs(plan.behaviour.mixed_model)
    output: stamps(layout.analysis_dir("mixed", "{name}"))
    params: job=settings(plan.behaviour.mixed_model)
    log: "logs/analyses/mixed-{name}.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)
