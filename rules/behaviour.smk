rule fit_participant:
    """One participant's fit of a model that a GLM uses."""
    input: inputs(plan.behaviour.fit)
    output: stamps(layout.fit_dir("{model}", "{participant}"))
    wildcard_constraints: model=one_of(plan.behaviour.fitted_singly)
    params: job=settings(plan.behaviour.fit)
    log: "logs/fit/{model}_{participant}.log"
    resources: mem_mb=memory(needs.fit)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule fit_sample:
    """Everyone's fits of a model that no GLM uses."""
    input: inputs(plan.behaviour.fit)
    output: stamps(*plan.behaviour.fit_dirs("{model}"))
    wildcard_constraints: model=one_of(plan.behaviour.fitted_together)
    params: job=settings(plan.behaviour.fit)
    log: "logs/fit/{model}.log"
    threads: 8
    resources: mem_mb=memory(needs.fit)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule group_latents:
    """Latent variables from the group's parameters."""
    input: inputs(plan.behaviour.group_latents)
    output: stamps(layout.group_latents_dir("{model}"))
    params: job=settings(plan.behaviour.group_latents)
    log: "logs/fit/{model}_group.log"
    threads: 8
    resources: mem_mb=memory(needs.fit)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule compare_models:
    """The tables of fits and parameters, and each model's index."""
    input: inputs(plan.behaviour.compare)
    output: stamps(*plan.behaviour.gathered)
    params: job=settings(plan.behaviour.compare)
    log: "logs/fit/comparison.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)
