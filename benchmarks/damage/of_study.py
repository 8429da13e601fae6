"""Changes to the study, sound and unsound, as the lines that someone would add to its file."""

from functools import partial

import yaml

RATE = "rescorla_wagner_learning_rate"
CHANGES = {
    "": [
        "participants: [1]",
        "participants: [1, 2]",
        'exclude: {participants: {sub-05: "moved\\n\\tthen slept"}}',
        "exclude: {participants: '1, 2'}",
        "exclude: {runs: [sub-02_run-1]}",
        "exclude: {runs: [sub-03]}",
        "exclude: {mean_fd_mm: 0.16}",
        "entities: {run: 1}",
        "first_level: {response_time: none}",
        "first_level: {response_time: kind}",
        "events: {missing: [0]}",
        "events: {derive: {rt: rt * 1000, late: rt > 800}}",
        "events: {recode: [{column: key, values: {2: null}, participants: 4}]}",
        "first_level: {censor_fd: 0.01}",
        "first_level: {high_pass_s: 4.5}",
        "first_level: {confounds: ['*']}",
        "comparisons: {rivals: {glms: [main, plain]}}\nglms: {plain: {events: {cue: {}}}}",
        "amplitudes: {cue: {glm: plain, event: cue}}\nglms: {plain: {events: {cue: {}}}}",
        "time_courses: {cue: {glm: main, event: cue, window: [0, 6], step: 2}}",
        "time_courses: {long: {glm: main, event: cue, window: [0, 100], step: 20}}",
        "group: {permutations: 20, small_volumes: middle}",
    ],
    "behaviour": [
        "missed: [9]",
        "parameters_by: group",
        "trials: rt < 1.1",
        "by: kind",
        "scored: trial > 500",
        "subsets: {early: trial < 107}",
        "subsets: {odd: log(trial - 100) > 1}",
        "models: [rescorla_wagner, chance]",
    ],
    "glms": [
        "split: {events: {cue: {by: kind}}, contrasts: {who: cue_self - cue_other}}",
        "rare: {events: {cue: {where: trial == 101}}, contrasts: {cue: cue}}",
        "twins: {events: {a: {}, b: {}}, contrasts: {a: a}}",
        "clash: {events: {trans_x: {}, constant: {}}}",
        "timed: {events: {cue: {duration: rt, modulators: rt}}, contrasts: {rt: cue_rt}}",
        "flat: {events: {cue: {modulators: duration}}, contrasts: {flat: cue_duration}}",
        "words: {events: {cue: {modulators: kind}}}",
        "patients: {events: {cue: {where: group == 'patient'}}, contrasts: {cue: cue}}",
        "coupled: {extends: main, ppi: {seed: middle}, contrasts: {seed: seed}}",
        "pooled: {extends: main, parameters: group}",
        "surprise: {model: rescorla_wagner, events: {cue: {where: prediction_error > 0, "
        "modulators: kind}}}",
    ],
    "rois": [
        "outside: {sphere: [80, 0, 0], radius: 4}",
        "between: {sphere: [2, 2, 2], radius: 1}",
        "edge: {sphere: [12, 12, 8], radius: 4}",
        "unchosen: {mask: parcels.nii.gz}",
        "absent: {mask: parcels.nii.gz, label: 7}",
        "high: {mask: parcels.nii.gz, above: 5}",
        "nowhere: {sphere: [0, 0, 0], radius: 6, where: x > 50}",
        "thalamus: {atlas: harvard_oxford, label: Left Thalamus}",
        "pole: {atlas: harvard_oxford, label: Left Frontal Pole}",
        "difference: {combine: middle - parcel}",
        "odd: {combine: middle.mean()}",
        "peak: {functional: {contrast: main.cue, radius: 5}}",
    ],
    "group.tests": [
        "site: {design: site}",
        "sites: {design: site, contrast: a - b}",
        "groups: {design: group}",
        "full: {design: group * age + site, contrast: age}",
        "twice: {design: age + months, contrast: age, columns: {months: 12 * age}}",
        "nobody: {where: age > 99}",
        "zero: {design: group + age, contrast: patient - patient}",
        "text: {design: x, columns: {x: group + 1}}",
        "paired: {effects: main.cue, minus: main.error}",
        "both: {all: [main.cue, main.error]}",
        "speed: {design: speed_self}",
        f"rate: {{design: {RATE}}}",
        f"rateSite: {{design: {RATE} + site, contrast: site}}",
        f"fast: {{where: {RATE} > 2}}",
        f"never: {{design: high, columns: {{high: {RATE} > 2}}}}",
    ],
    "analyses.summaries": [
        "words: {value: kind}",
        "none: {value: rt, where: trial > 500}",
        "error: {value: prediction_error, model: rescorla_wagner, where: kind == 'rest'}",
        "slope: {value: rt, slope_on: duration, against: 0}",
        "people: {value: age, table: bids/participants.tsv}",
    ],
    "analyses.tests": [
        "older: {outcome: speed, design: age}",
        "site: {outcome: speed, design: site}",
        "words: {outcome: group}",
        "same: {outcome: age * 0, design: speed, method: robust}",
        f"rate: {{outcome: {RATE}, design: group}}",
        f"nobody: {{outcome: age, where: {RATE} > 2}}",
        f"infinite: {{outcome: 1 / ({RATE} - {RATE})}}",
    ],
    "analyses.curves": [
        "sound: {x: trial // 7, observed: key == 1, predicted: p_chosen_first}",
        "words: {x: kind, observed: key == 1, predicted: p_chosen_first}",
        "none: {x: trial, observed: key == 1, predicted: p_chosen_first, where: trial > 500}",
    ],
    "analyses.mixed_models": [
        "words: {outcome: kind, predictors: chosen_value}",
        "few: {outcome: rt, predictors: chosen_value, where: participant_id == 'sub-01'}",
    ],
    "analyses.regressions": [
        "sound: {response: key == 1, history: {won: points}, lags: 1}",
        "keys: {response: key, predictors: {value: chosen_value}, model: rescorla_wagner}",
    ],
}


def _merged(study, change):
    if not (isinstance(study, dict) and isinstance(change, dict)):
        return change
    return study | {key: _merged(study.get(key), value) for key, value in change.items()}


def _add(inputs, rng, section, lines):
    change = yaml.safe_load(lines)
    for key in reversed(section.split(".") if section else []):
        change = {key: change}
    inputs.study = _merged(inputs.study, change)


DAMAGES = {
    f"{section or 'study'}: {lines}": partial(_add, section=section, lines=lines)
    for section, changes in CHANGES.items()
    for lines in changes
}
