import numpy as np
import pandas as pd
import pytest

from latentbold.dataset.confounds import Confounds, framewise_displacement
from latentbold.errors import InputError


@pytest.mark.reference
def test_every_version_of_fmriprep_gives_todays_columns(reference_data):
    paths = list((reference_data / "fmriprep-variants").rglob("*confounds*.tsv"))
    assert len(paths) == 5
    for path in paths:
        table, plain = Confounds(path), pd.read_table(path)
        assert len(table.matching(["trans_?", "rot_?", "a_comp_cor_0[0-4]", "CSF"])) == 12
        assert table.matching(["cosine*"])
        old = "RotX" in plain
        np.testing.assert_allclose(table["rot_x"], plain["RotX" if old else "rot_x"])
        expected = plain["FramewiseDisplacement" if old else "framewise_displacement"]
        np.testing.assert_allclose(framewise_displacement(path), expected)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "confounds.tsv"
    path.write_text("trans_x\ttrans_x_derivative1\tcsf\n1\tn/a\t5\n2\t1\tn/a\n5\t3\t7\n")
    return Confounds(path)


def test_only_leading_or_censored_gaps_are_filled(table):
    none = np.zeros(3, bool)
    assert table.filled("trans_x_derivative1", none).tolist() == [2, 1, 3]
    assert table.filled("csf", np.array([False, True, False])).tolist() == [5, 6, 7]
    with pytest.raises(InputError, match="'csf' has no value for volume 2"):
        table.filled("csf", none)


def test_a_pattern_must_match_unless_it_names_outliers(table):
    assert table.matching(["TRANS_?", "trans*", "motion_outlier*"]) == table.names[:2]
    with pytest.raises(InputError, match="Did you mean 'trans_x'"):
        table.matching(["tran_x"])


def test_a_table_cut_short_is_refused(table):
    table.path.write_text(table.path.read_text()[:-4])
    with pytest.raises(InputError, match="not a complete"):
        Confounds(table.path)
