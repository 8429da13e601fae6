#!/usr/bin/env bash
# Runs the demo on a real one-node SLURM and locally, and compares the results. SLURM kills any
# job that takes more memory than it asked for.
#
#     sudo benchmarks/slurm.sh [options of `latentbold simulate`]
#
# Needs Debian's slurm-wlm and munge, and latentbold with its `slurm` extra on PATH. The daemons keep
# everything in one temporary folder, talk over the loopback address, and stop with the script.
set -euo pipefail

folder=$(mktemp -d)
chmod 755 "$folder"
export SLURM_CONF=$folder/slurm.conf
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$folder"' EXIT

node=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$node(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MinJobAge=86400
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=16000
PartitionName=main Nodes=$node Default=YES State=UP
CONF
mkdir "$folder/state" "$folder/spool" "$folder/bin"
# Snakemake clears SLURM_* variables within jobs, so each command gets its configuration anew.
for name in sacct sacctmgr sbatch scancel scontrol sinfo squeue srun; do
  printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v $name)" >"$folder/bin/$name"
  chmod +x "$folder/bin/$name"
done
export PATH=$folder/bin:$PATH
mungekey --create --keyfile "$folder/munge.key"
munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
  --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed" 2>"$folder/munge.log" &
sleep 1
slurmctld -D 2>"$folder/slurmctld.log" &
slurmd -D 2>"$folder/slurmd.log" &
for _ in $(seq 30); do
  [ "$(sinfo --noheader --format %T 2>/dev/null)" = idle ] && break
  sleep 1
done
sinfo

latentbold simulate demo "$folder/demo" "$@"
latentbold run "$folder/demo/study.yaml"
mv "$folder/demo/results" "$folder/local"
latentbold run "$folder/demo/study.yaml" --workflow-profile slurm --cores "$(nproc)" \
  --slurm-status-command squeue --slurm-no-account --retries 0 --slurm-init-seconds-before-status-checks 5 ||
  { tail -n 30 "$folder"/demo/results/.snakemake/slurm_logs/*/{,*/}*.log; exit 1; }

echo "SLURM completed $(squeue --noheader --states COMPLETED | wc -l) jobs."
diff -r -x logs -x work -x .snakemake -x .latentbold "$folder/local" "$folder/demo/results"
echo "Every result is identical to the local run's."
