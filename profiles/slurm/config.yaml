# latentbold run study.yaml --workflow-profile slurm
# Add your own on the command line: --default-resources slurm_account=lab slurm_partition=short runtime=240
executor: slurm
jobs: 200
keep-going: true
rerun-incomplete: true
scheduler: greedy
scheduler-subsample: 200
retries: 1                # with twice the memory
latency-wait: 60          # seconds for a shared file system to show a job's files
default-resources:
  runtime: 240            # minutes
