#!/usr/bin/env bash
# A scaling study: sbatch [--nodes=N] scaling.sbatch [gpubench options]
#SBATCH --job-name=gpubench-scaling
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --exclusive
#SBATCH --time=15
set -euo pipefail

# Every task must see all of its node's GPUs: --gpus-per-task breaks NCCL's peer access.
srun --mpi=pmix --gpu-bind=none gpubench -o "scaling-$SLURM_JOB_ID.json" "$@"
gpubench report "scaling-$SLURM_JOB_ID.json" -o "scaling-$SLURM_JOB_ID.html"
