"""The hierarchy task with fewer participants, and without its later phases."""

from dataclasses import replace

from latentbold.simulate.paradigm import findings
from latentbold.simulate.tasks import hierarchy

PARADIGM = replace(
    hierarchy.PARADIGM,
    play=hierarchy.HierarchyTask(later_phases=False),
    n_participants=16,
    signals=[planted for planted in hierarchy.SIGNALS if planted.modulator != "rank"],
    planted=[
        *findings("update.self", "mpfc", "leftAmygdala", "leftHippocampus"),
        *findings("update.selfVsOther", "mpfc"),
        *findings("update.power", "leftAmygdala", "leftHippocampus"),
        *findings("coupling.selfVsOther", "leftAmygdala", "leftHippocampus"),
    ],
    null=[
        *findings("update.other", "mpfc"),
        *findings("update.self", "motor"),
        *findings("update.power", "motor"),
        *findings("coupling.other", "leftAmygdala"),
        *findings("coupling.selfVsOther", "motor"),
    ],
)
