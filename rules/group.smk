rule gather_covariates:
    """What group designs may use: participants.tsv, summaries and fitted values."""
    input: inputs(plan.behaviour.covariates)
    output: stamps(layout.COVARIATES)
    params: job=settings(plan.behaviour.covariates)
    log: "logs/covariates.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule test_maps:
    """Every contrast and test of one GLM, over the whole brain."""
    input: inputs(plan.imaging.group)
    output: stamps(layout.group_dir("{glm}"))
    params: job=settings(plan.imaging.group)
    log: "logs/group/{glm}.log"
    threads: 8
    resources: mem_mb=memory(needs.maps)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule test_rois:
    """Every contrast and test in every ROI."""
    input: inputs(plan.imaging.roi)
    output: stamps(layout.ROI)
    params: job=settings(plan.imaging.roi)
    log: "logs/roi.log"
    resources: mem_mb=memory(needs.maps)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule weigh_evidence:
    """One participant's evidence for competing GLMs."""
    input: inputs(plan.imaging.evidence)
    output: stamps(layout.comparison_dir("{name}", "{participant}"))
    params: job=settings(plan.imaging.evidence)
    log: "logs/comparison/{name}_{participant}.log"
    resources: mem_mb=memory(needs.images)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)


rule compare_glms:
    """Which GLM best explains each ROI."""
    input: inputs(plan.imaging.comparison)
    output: stamps(layout.comparison_dir("{name}"))
    params: job=settings(plan.imaging.comparison)
    log: "logs/comparison/{name}.log"
    resources: mem_mb=memory(needs.tables)
    run: run_rule(params.job, input, output, log, threads, resources.mem_mb)
