rule estimate_amplitudes:
    """One participant's single-trial amplitudes in each ROI."""
    input: inputs(plan.hierarchical.amplitudes)
    output: stamps(layout.amplitudes_table("{name}", "{participant}").parent)
    params: job=settings(plan.hierarchical.amplitudes)
    log: "logs/amplitudes/{name}_{participant}.log"
    resources: mem_mb=memory(needs.images)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule fit_hierarchically:
    """One model's posterior, given everyone's choices and any signals declared with it."""
    input: inputs(plan.hierarchical.fit)
    output: stamps(layout.posterior_dir("{model}"), *plan.behaviour.fit_dirs("{model}"))
    wildcard_constraints: model=one_of(plan.hierarchical.models)
    params: job=settings(plan.hierarchical.fit)
    log: "logs/fit/{model}.log"
    threads: lambda wildcards: needs.chains(wildcards.model)
    resources: mem_mb=memory(needs.posterior)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule gather_posteriors:
    """The hierarchical fits side by side, with WAIC and LOO."""
    input: inputs(plan.hierarchical.posteriors)
    output: stamps(layout.analysis_dir("hierarchical"))
    params: job=settings(plan.hierarchical.posteriors)
    log: "logs/fit/posteriors.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule predict_held_out:
    """One model's predictions of trials that its fit left out."""
    input: inputs(plan.hierarchical.held_out)
    output: stamps(layout.held_out_table("{model}").parent)
    params: job=settings(plan.hierarchical.held_out)
    log: "logs/held_out/{model}.log"
    threads: lambda wildcards: needs.chains(wildcards.model)
    resources: mem_mb=memory(needs.posterior)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule compare_held_out:
    """The models side by side on held-out trials."""
    input: inputs(plan.hierarchical.held_out_summary)
    output: stamps(layout.analysis_dir("heldout"))
    params: job=settings(plan.hierarchical.held_out_summary)
    log: "logs/held_out.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)
