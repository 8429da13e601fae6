from pathlib import Path

import pytest

from latentbold.errors import InputError
from latentbold.roi.atlases import label_values
from latentbold.roi.spaces import require_mask_in_space

ADULT = "MNI152NLin2009cAsym"


@pytest.mark.parametrize(
    ("name", "space", "other_space"),
    [
        ("tpl-MNI152NLin6Asym_mask.nii.gz", ADULT, "MNIInfant"),
        ("striatum.nii.gz", ADULT, "MNIInfant"),
        ("space-MNIInfant_mask.nii.gz", "MNIInfant", ADULT),
        ("space-MNIInfant+1_mask.nii.gz", "MNIInfant+1", "MNIInfant+11"),
        ("sub-01_space-T1w_mask.nii.gz", "anat", "func"),
        ("sub-01_space-T1w_mask.nii.gz", "T1w", ADULT),
    ],
)
def test_a_mask_fits_its_own_space_only(name, space, other_space):
    require_mask_in_space(Path(name), space)
    with pytest.raises(InputError, match="the data are in space"):
        require_mask_in_space(Path(name), other_space)


def test_a_name_that_two_labels_share_is_refused(tmp_path):
    (tmp_path / "parcels.tsv").write_text("index\tname\n1\tinsula\n2\tinsula\n3\tpons\n4\tn/a\n")
    assert label_values(tmp_path / "parcels.img", ["pons", "2"]) == [3, 2]
    with pytest.raises(InputError, match="'insula' to the values 1, 2"):
        label_values(tmp_path / "parcels.img", ["insula"])
