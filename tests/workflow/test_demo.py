from planted_and_null import one_seed


def test_the_demo_finds_every_planted_effect(tmp_path):
    """On the data of `make demo`, with fewer particles in the fits."""
    results = one_seed("demo", seed=0, particles=500, folder=tmp_path)
    print(results[["kind", "glm", "contrast", "roi", "t", "p"]])
    planted = results[results["kind"] == "planted"]
    assert len(planted) == 8 and (planted["t"] > 0).all() and (planted["p"] < 0.001).all()
    assert (results.loc[results["kind"] == "null", "p"] > 0.01).all()
