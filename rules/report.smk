rule record_sample:
    """Who and what is left out and why, and the order of learning."""
    input: inputs(plan.sample)
    output: stamps(layout.LEFT_OUT, layout.RUN_ORDER)
    params: job=settings(plan.sample)
    log: "logs/sample.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule write_report:
    """The pages, figures and tables."""
    input: inputs(plan.report)
    output: stamps(layout.REPORT)
    params: job=settings(plan.report)
    log: "logs/report.log"
    threads: 8
    resources: mem_mb=memory(needs.report)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)
