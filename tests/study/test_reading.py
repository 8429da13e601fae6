import pytest

from latentbold.errors import InputError
from latentbold.study.reading import read_study

CLEAN = """\
bids_dir: data
participants: [010, 2]
first_level:
  high_pass_s: 1e2
  confounds: [trans_?, rot_?]
behaviour:
  options: [yes, no]
  method: map
  models: [rescorla_wagner]
"""
ALIASES = ", ".join(f"&a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12))
SAVED_AS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "blank rows and stray spaces": CLEAN.replace("\n", " \t\n\n"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "letter case": CLEAN.replace("bids_dir", "BIDS_Dir")
    .replace("map", "MAP")
    .replace("res", "Res"),
    "one item without brackets": CLEAN.replace("[rescorla_wagner]", "rescorla_wagner"),
    "a blank key": CLEAN + "rois:\n",
}


def read(tmp_path, text, **overrides):
    (tmp_path / "study.yaml").write_bytes(text.encode())
    return read_study(tmp_path / "study.yaml", overrides)


def test_values_keep_the_meaning_they_were_typed_with(tmp_path):
    study = read(tmp_path, CLEAN)
    assert (study.participants, study.behaviour.options) == (["010", "2"], ["yes", "no"])
    assert study.first_level.high_pass_s == 100
    assert (study.bids_dir, study.output_dir) == (tmp_path / "data", tmp_path / "results")
    assert not study.glms and not study.rois


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_study_reads_the_same_however_it_was_saved(tmp_path, way):
    assert read(tmp_path, SAVED_AS[way]) == read(tmp_path, CLEAN)


def test_snakemakes_config_option_changes_one_key(tmp_path):
    settings = read(tmp_path, CLEAN, first_level={"smoothing_fwhm": "4"}).first_level
    assert (settings.smoothing_fwhm, settings.high_pass_s) == (4, 100)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("  method", "\tmethod"), "line 8: .* Indent with spaces"),
        (CLEAN.replace("map", "bayes"), "behaviour.method is 'bayes', but should be 'ml'"),
        (CLEAN + "glms: {my_glm: {events: {a: {}}}}", "Write 'myGlm'"),
        (CLEAN.replace("bids_dir: data\n", ""), "give `bids_dir`"),
        ("", "latentbold init"),
        (CLEAN + "output_dir: ~no-such-user-results", "write ~/no-such-user-results"),
        (CLEAN + "title: &itself [*itself]", "line 10: with its aliases written out"),
        pytest.param(CLEAN + f"title: [&a0 [x], {ALIASES}]", "aliases", id="nested aliases"),
        pytest.param(CLEAN + "title: " + "[" * 100_000, "line 10: .*nest", id="brackets"),
        pytest.param(CLEAN + f"title: [{'x, ' * 9999}]", "title is .{,130}, but", id="long value"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
