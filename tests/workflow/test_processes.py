import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from latentbold.plan.processes import JobFailed, preload, run_in_process


def test_jobs_that_end_together_each_report_their_own_outcome(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    preload(["sample"] * 3)
    job = json.dumps({"stage": "sample", "arguments": {"left_out": []}})
    logs = [tmp_path / f"{number}.log" for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda log: run_in_process(job, [str(log)], 1), logs))
    assert all("Done in" in log.read_text() for log in logs)
    with pytest.raises(JobFailed):
        run_in_process(json.dumps({"stage": "sample", "arguments": {}}), [str(logs[0])], 1)
    assert "Traceback" in logs[0].read_text()
