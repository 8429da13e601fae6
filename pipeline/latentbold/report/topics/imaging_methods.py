"""The Methods of the first level, the group maps and the ROIs."""

from collections.abc import Iterator

import pandas as pd

from latentbold import layout
from latentbold.dataset.images import open_image
from latentbold.dataset.prepared import PERCENT
from latentbold.dataset.preparing import DROPOUT
from latentbold.errors import listing
from latentbold.files import read_json
from latentbold.glm.noise import POOLING_FWHM_MM
from latentbold.glm.outputs import design_file
from latentbold.glm.response_time import RESPONSE_TIME
from latentbold.report.blocks import Method, Part
from latentbold.report.cells import effects, some
from latentbold.report.plots.traces import SPIKE
from latentbold.report.results import Results
from latentbold.report.topics.behaviour_methods import hypothesis_in_words
from latentbold.report.wording import counted, joined, sentences, span
from latentbold.roi.spaces import is_mni
from latentbold.study.first_level import NO_RESPONSE_TIME
from latentbold.study.glms import Event, Glm
from latentbold.study.group import MEAN, PARTS, Group

MOST_CONFOUNDS_NAMED = 40
HRFS = {"spm": "SPM's canonical", "glover": "Glover's"}
TIMED_BY = {
    "start_time": "as the study specified",
    "StartTime": "the reference time of slice-timing correction",
    "SliceTiming": "the mean time of its slices",
    "midpoint": "the middle of its acquisition",
}
NOISE_MODELS = {"arma": "ARMA(1,1)", "ar1": "AR(1)"}
WEIGHTS = {"equal": "with equal weights", "precision": "weighted by their precision"}


def parts(results: Results) -> Iterator[Part]:
    study = results.study
    if not results.scanned:
        return
    yield Method("Images", _images(results))
    yield Method("First level", _first_level(results))
    for name, glm in study.glms.items():
        yield Method("First level", sentences(_glm(name, glm), _response_time(results, name)))
    if results.group_glms or (results.has_rois and len(results.roi_tests)):
        yield Method("Group analysis", sentences(_tests(study.group), _conjunctions(results)))
    if results.group_glms and results.group_tests["clusters"].notna().any():
        yield Method("Group analysis", _maps(results))
    if results.has_rois:
        yield Method("Regions of interest", _rois(results))
    for comparison in study.comparisons.values():
        text = (
            f"The GLMs {joined(study.competitors(comparison))} were fitted to the mean time series "
            f"of {joined(study.compared_rois(comparison))}, with the same volumes, confounds and "
            "whitening. They were compared by BIC and, for participants with several runs, by the "
            "likelihood of each run under the fit to the others."
        )
        yield Method("Neural model comparison", text)


def _images(results: Results) -> str:
    study, scans = results.study, results.scans
    masks = {
        who: layout.first_level_mask(glm, who)
        for glm, each in results.imaged.items()
        for who in each
    }
    sizes = {
        " × ".join(f"{mm:.3g}" for mm in open_image(x).header.get_zooms()) for x in masks.values()
    }
    fwhm, in_percent = study.first_level.smoothing_fwhm, scans["units"] == PERCENT
    return sentences(
        f"We analysed preprocessed BOLD images{_preprocessor(results)} in {study.space} space, "
        f"with voxels of {' or '.join(sorted(sizes))} mm.",
        f"Runs per participant: {span(scans.groupby('participant_id').size())}; volumes per run: "
        f"{span(scans['n_volumes'])}; repetition time: {span(scans['tr'])} s.",
        f"Images were smoothed with a Gaussian kernel of {fwhm:g} mm full width at half maximum."
        if fwhm
        else "No smoothing was applied at this stage.",
        in_percent.any()
        and "Each voxel was scaled to percent of its mean over the run, and voxels darker than "
        f"{DROPOUT:.0%} of the median were dropped.",
        not in_percent.all() and "Images whose mean had been removed kept their arbitrary units.",
        "Only voxels that all of a participant's runs cover were analysed.",
    )


def _preprocessor(results: Results) -> str:
    match results.preprocessing:
        case {"GeneratedBy": [{"Name": str(name), "Version": str(version)}, *_]}:
            return f" from {name} {version}"
    return ""


def _first_level(results: Results) -> str:
    settings, scans = results.study.first_level, results.scans
    drift = {
        "own": f"a cosine basis with a cut-off of {settings.high_pass_s:g} s",
        "fmriprep": "fMRIPrep's cosine regressors",
        "none": "a constant alone",
    }
    censored = ["non-steady-state volumes"] * bool(scans["n_non_steady"].any())
    confounds, omitting = _confounds(results), results.contrasts.query("n_runs_omitted > 0")
    share = scans["n_censored"].sum() / scans["n_volumes"].sum()
    if settings.censor_fd:
        censored.append(f"volumes with framewise displacement above {settings.censor_fd:g} mm")
    return sentences(
        f"Events were convolved with {HRFS[settings.hrf]} haemodynamic response function, as "
        "implemented in nilearn (Abraham et al., 2014), and sampled "
        f"{span(scans['start_time'])} s into each volume "
        f"({' or '.join(TIMED_BY[source] for source in scans['timed_by'].unique())}).",
        not scans["evenly_spaced"].all()
        and "Volumes were timed by their recorded onsets; the repetition time given is their mean "
        "spacing, and the noise model counts lags in volumes.",
        f"The confounds were {listing(confounds, MOST_CONFOUNDS_NAMED)}."
        if confounds
        else "No confound columns were included.",
        censored and f"Spike regressors modelled {joined(censored)}.",
        share and f"In all, {share:.1%} of volumes were censored.",
        f"Drift was modelled by {' or '.join(drift[kind] for kind in scans['drift'].unique())}.",
        f"Each run was prewhitened with an {NOISE_MODELS[settings.noise_model]} model, estimated "
        "from the residuals' autocorrelation, corrected for the design's bias and pooled over "
        f"neighbouring voxels ({POOLING_FWHM_MM} mm FWHM)."
        if settings.noise_model in NOISE_MODELS
        else "Each run was fitted by ordinary least squares, assuming independent noise.",
        "Contrasts were averaged over the runs that could estimate them, "
        f"{WEIGHTS[settings.run_weights]}.",
        len(omitting)
        and f"Runs were omitted from {some(effects(omitting))} in "
        f"{counted(omitting['participant_id'].nunique(), 'participant')}.",
    )


def _confounds(results: Results) -> list[str]:
    """The columns that the patterns matched, in any run."""
    names: dict[str, None] = {}
    for run in results.runs.drop_duplicates(["participant_id", "run_id"]).itertuples():
        folder = layout.first_level_dir(run.glm, run.participant_id)
        sidecar = design_file(folder, f"{run.participant_id}_{run.run_id}").with_suffix(".json")
        columns = read_json(sidecar).items()
        names |= {name: None for name, x in columns if x["Description"].startswith("Confound")}
    return [name for name in names if not name.startswith(SPIKE)]


def _glm(name: str, glm: Glm) -> str:
    modulated = any(event.modulators for event in glm.events.values())
    whose = "the group's median" if glm.parameters == "group" else "each participant's own"
    scaling = (
        "kept in their own units"
        if glm.scaling == "native"
        else "divided by one standard deviation per participant"
    )
    contrasts = [f"{key} = {expression}" for key, expression in glm.contrasts.items()]
    return sentences(
        f"The GLM {name}{f', of the task {glm.task},' if glm.task else ''} modelled "
        f"{joined(_event(key, event) for key, event in glm.events.items())}.",
        glm.model and f"Latent variables came from {glm.model}, at {whose} parameters.",
        modulated
        and f"Modulators were centred within run and condition, {scaling}, and "
        f"{'serially' if glm.orthogonalise else 'not'} orthogonalised.",
        (glm.missed or glm.model)
        and f"Missed trials{f' ({glm.missed})' if glm.missed else ''} had regressors of their own.",
        glm.ppi
        and "As a generalised psychophysiological interaction (McLaren et al., 2012), it added the "
        f"{glm.ppi.summary} time series of {glm.ppi.seed}, cleaned of confounds and drift, and its "
        "product with each centred task regressor, formed "
        + (
            "after deconvolution by ridge regression."
            if glm.ppi.deconvolve
            else "from BOLD signals."
        ),
        glm.ppi
        and "The first and second temporal derivatives of each task regressor allowed for misfit "
        "of the response function.",
        contrasts and f"Its contrasts were {'; '.join(contrasts)}.",
    )


def _response_time(results: Results, glm: str) -> str:
    columns = results.runs.loc[results.runs["glm"] == glm, "response_time"].dropna().unique()
    if results.study.first_level.response_time == NO_RESPONSE_TIME:
        return "No regressor for response time was added."
    if not len(columns):
        return "Its events have no response times, so these were not modelled."
    rows = results.regressors
    rows = rows[(rows["glm"] == glm) & (rows["kind"] == RESPONSE_TIME) & (rows["in_design"] == 1)]
    events = [name.removesuffix(f"_{RESPONSE_TIME}") for name in rows["regressor"].unique()]
    if not events:
        return f"Response time (the column {joined(columns)}) needed no further regressor."
    return (
        f"Response time (the column {joined(columns)}) modulated {joined(events)}, across "
        "conditions and without orthogonalisation, so that other effects are adjusted for it."
    )


def _event(name: str, event: Event) -> str:
    modulators = [key if key == x else f"{key} = {x}" for key, x in event.named_modulators]
    details = [
        event.where and f"rows where {event.where}",
        event.by and f"by {joined(event.by)}",
        event.onset != "onset" and f"onset {event.onset}",
        event.duration != "duration" and f"duration {event.duration}",
        modulators and f"modulated by {joined(modulators)}",
    ]
    described = "; ".join(str(detail) for detail in details if detail)
    return f"{name} ({described})" if described else name


def _tests(group: Group) -> str:
    tests = [
        f"{name}{f', on {joined(test.effects)}' if test.effects else ''}"
        f"{f' minus {test.minus}' if test.minus else ''} ({hypothesis_in_words(test)})"
        for name, test in group.tests.items()
        if name != MEAN
    ]
    mean = group.tests[MEAN].model_copy(update={"contrast": None})
    return sentences(
        "Participants' effect estimates entered random-effects tests.",
        f"The mean of every contrast was tested against zero ({hypothesis_in_words(mean)}).",
        tests and f"Further tests were {joined(tests)}.",
        any(test.design for test in group.tests.values())
        and "Designs were fitted by least squares, with Welch's t where groups were compared.",
    )


def _conjunctions(results: Results) -> str:
    tables = [results.group_tests] if results.group_glms else []
    tests = pd.concat([*tables, results.roi_tests] if results.has_rois else tables)
    tested = tests.dropna(subset="tested")
    parts = tested[(tested["test"] == PARTS) & (PARTS not in results.study.group.tests)]
    split = [
        f"{name} ({x})"
        for name, x in dict(zip(effects(parts), parts["tested"], strict=True)).items()
    ]
    scaled = tested[tested["both_scalings"] == 1]
    return sentences(
        split
        and f"For {joined(split)}, the GLM was fitted again with the latent variable's parts as "
        "separate modulators, and the whole and each signed part were required to hold together.",
        len(scaled)
        and f"Tests between participants ({joined(scaled['test'].unique())}) were required to hold "
        "both per standard deviation and per native unit of the modulators.",
        (split or len(scaled))
        and "Each such conjunction takes the largest of its p-values (Nichols et al., 2005).",
    )


def _maps(results: Results) -> str:
    group, tests = results.study.group, results.group_tests.dropna(subset="clusters")
    drawn = [
        f"{how} ({span(rows['draws'], ',.0f')} draws{', all that exist' * bool(every)})"
        for (how, every), rows in tests.groupby(["rearranged_by", "exhaustive"], sort=False)
    ]
    return sentences(
        "Maps were tested in the voxels that all participants cover "
        f"({span(tests['search_voxels'], ',.0f')}).",
        f"Clusters were formed at uncorrected p < {group.cluster_p:g}, shared between the tails "
        f"tested, with {group.connectivity}-connectivity.",
        drawn
        and "Family-wise error was controlled for peak height, cluster extent and cluster mass by "
        "the permutation distribution of their maxima, rearranging residuals by the Freedman-Lane "
        f"method (Winkler et al., 2014) with {joined(drawn)}. Seeds derived from the names "
        "of the contrast and test.",
        group.correct_skew
        and (tests["rearranged_by"] != "shuffling").any()
        and "Since sign flips assume symmetric effects, the observed t was first reduced by Hall's "
        "transformation (Hall, 1992) wherever the skewness of the residuals, pooled over "
        "neighbouring voxels, favoured it.",
        group.tfce
        and "The same draws corrected threshold-free cluster enhancement (TFCE; "
        "Smith and Nichols, 2009).",
        group.small_volumes and f"Corrections were repeated within {joined(group.small_volumes)}.",
        f"The voxelwise false discovery rate was set at {group.fdr:g} "
        "(Benjamini and Hochberg, 1995).",
        is_mni(results.study.space)
        and "Peaks were labelled with the Harvard-Oxford atlas (Desikan et al., 2006), used "
        "unwarped, and maps are shown on the ICBM 152 2009a template (Fonov et al., 2011).",
    )


def _rois(results: Results) -> str:
    rois, tested = results.study.rois, len(results.roi_tests) > 0
    return sentences(
        f"The regions were {joined(f'{name} ({roi.in_words})' for name, roi in rois.items())}.",
        any(roi.atlas for roi in rois.values())
        and "Anatomical regions came from the Harvard-Oxford atlas (Desikan et al., 2006), "
        f"resampled to the voxels of the data but not warped to {results.study.space}.",
        "Each participant's effects were averaged over the region's voxels that had data.",
        tested
        and "Tests were parametric, with two-sided 95% confidence intervals, and p-values were "
        "corrected across regions for each contrast and test (Holm, 1979).",
        tested
        and any(roi.selected_by for roi in rois.values())
        and "Tests that depend on the data that selected a region were given no p-value.",
        tested
        and any(roi.leaves_one_out for roi in rois.values())
        and "Where regions were selected leaving each participant out, standard errors were "
        "widened for the overlap between folds, as the tables note.",
    )
