import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb

from latentbold.dataset.images import save_map
from latentbold.report.plots import slices, traces
from latentbold.report.plots.style import VERMILION
from latentbold.report.topics.first_level_maps import peaks_of
from latentbold.report.volumes import Volume

AFFINES = {
    "ras": [[4, 0, 0, -80], [0, 4, 0, -80], [0, 0, 4, -80], [0, 0, 0, 1]],
    "las": [[-4, 0, 0, 80], [0, 4, 0, -80], [0, 0, 4, -80], [0, 0, 0, 1]],
    "permuted": [[0, 0, -4, 80], [-4, 0, 0, 80], [0, 4, 0, -80], [0, 0, 0, 1]],
}


@pytest.fixture(params=AFFINES)
def image_with(request, tmp_path):
    def image_with(values_by_position, background=0.0):
        affine, volume = np.array(AFFINES[request.param], float), np.full((41,) * 3, background)
        for position, value in values_by_position.items():
            voxel = nib.affines.apply_affine(np.linalg.inv(affine), position)
            volume[tuple(voxel.round().astype(int))] = value
        save_map(tmp_path / "map.nii.gz", volume, affine)
        return tmp_path / "map.nii.gz"

    return image_with


def test_values_stay_at_their_positions(image_with):
    volume = Volume.read(image_with({(-40, 20, 12): 3, (8, -60, 0): -2})).cropped()
    positions = np.array([[-40, 20, 12], [8, -60, 0], [40, 20, 12], [500, 0, 0]])
    assert volume.at(positions).tolist() == [3, -2, 0, 0]


def test_left_is_left_and_front_and_top_are_up(image_with):
    figure = slices.region(image_with({(-40, 40, 40): 1}), None)
    places = []
    for image in figure.axes[0].images:
        pixels = np.asarray(image.get_array())
        marked = np.argwhere((pixels == np.round(255 * np.array(to_rgb(VERMILION)))).all(axis=2))
        row, column = marked.mean(axis=0) / pixels.shape[:2]
        places.append(("top" if row < 0.5 else "bottom", "left" if column < 0.5 else "right"))
    assert places == [("top", "right"), ("top", "left"), ("top", "left")]


def test_first_level_clusters_keep_signs_apart(image_with):
    values = {(0, 0, 0): 4, (4, 0, 0): 6, (8, 0, 0): -5, (-40, 20, 12): 3.5, (40, 0, 0): 3}
    peaks = peaks_of(image_with(values, 0.1), 3.29, 6, labelled=False)
    assert peaks[["x", "y", "z", "z_score", "extent"]].to_numpy().tolist() == [
        [4, 0, 0, 6, 2],
        [8, 0, 0, -5, 1],
        [-40, 20, 12, 3.5, 1],
    ]


def test_regressor_correlations_are_partial_correlations(rng):
    design = pd.DataFrame(rng.normal(size=(80, 3)) @ rng.normal(size=(3, 3)), columns=[*"abc"])
    precision = np.linalg.inv(design.cov())
    r = traces.correlations({"run": design.assign(constant=1.0)}, ["a", "b"])
    assert r[0, 1] == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
