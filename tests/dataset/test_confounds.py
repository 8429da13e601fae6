import numpy as np
import pandas as pd
import pytest

from latentbold.dataset.confounds import Confounds, framewise_displacement
from latentbold.errors import InputError
from latentbold.files import write_json


@pytest.mark.reference
def test_every_version_of_fmriprep_gives_todays_columns(reference_data):
    paths = list((reference_data / "fmriprep-variants").rglob("*confounds*.tsv"))
    assert len(paths) == 5
    for path in paths:
        sidecar = path.with_suffix(".json")
        table, plain = Confounds(path, sidecar if sidecar.exists() else None), pd.read_table(path)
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


@pytest.fixture
def one_series(tmp_path):
    """As fMRIPrep 20.2 writes it; column k holds the number k."""
    masks = ["CSF"] * 3 + ["WM"] * 96 + ["combined"] * 4
    names = [f"a_comp_cor_{number:02d}" for number in range(len(masks))]
    path, sidecar = tmp_path / "confounds.tsv", tmp_path / "confounds.json"
    pd.DataFrame([range(103)], columns=names).assign(csf=0).to_csv(path, sep="\t", index=False)
    write_json(sidecar, dict(sorted((n, {"Mask": m}) for n, m in zip(names, masks, strict=True))))
    return path, sidecar


@pytest.mark.parametrize(
    ("pattern", "columns"),
    [("a_comp_cor_0[0-2]", [99, 100, 101]), ("c_comp_cor_*", [0, 1, 2]), ("w_comp_cor_01", [4])],
)
def test_components_have_todays_names_in_older_tables(one_series, pattern, columns):
    table = Confounds(*one_series)
    assert [table[name].item() for name in table.matching([pattern])] == columns


def test_components_of_unknown_masks_are_refused_only_if_asked_for(one_series):
    table = Confounds(one_series[0])
    assert table.matching(["csf"]) == ["csf"]
    with pytest.raises(InputError, match="could come from CSF, white matter or both"):
        table.matching(["a_comp_cor_00"])


@pytest.mark.reference
def test_a_real_older_table_gives_its_components_by_mask(reference_data):
    (path,) = (reference_data / "fmriprep-variants" / "v20.1").rglob("*.tsv")
    table = Confounds(path, path.with_suffix(".json"))
    assert [len(table.matching([f"{mask}_comp_cor_*"])) for mask in "acw"] == [67, 8, 70]
    np.testing.assert_allclose(table["c_comp_cor_00"], pd.read_table(path)["a_comp_cor_67"])


@pytest.mark.parametrize(
    "content",
    [
        '"trans_x"\t"framewise_displacement"\n"-0.5"\tNA\n"1.25"\t0.25\n',
        "trans_x,framewise_displacement\n-0.5,\n1.25,0.25\n",
        "trans_x;Framewise_Displacement\r\n−0,5;n/a\r\n1,25;0,25\r\n",
    ],
)
def test_confounds_saved_again_by_r_pandas_or_a_spreadsheet_read_the_same(tmp_path, content):
    (tmp_path / "confounds.tsv").write_bytes(content.encode())
    table = Confounds(tmp_path / "confounds.tsv")
    assert table.names == ["trans_x", "framewise_displacement"]
    np.testing.assert_array_equal([table[x] for x in table.names], [[-0.5, 1.25], [np.nan, 0.25]])
