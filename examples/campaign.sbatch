#!/usr/bin/env bash
#SBATCH --job-name=erisk-bot
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Submit from the folder that holds .env and models: sbatch campaign.sbatch
# The bot stops itself before the job's limit, and the job queues again until the campaign ends.

erisk-bot run --max-time 3h45m
code=$?
case $code in
  0 | 2) exit "$code" ;;  # finished, or in need of a person
  3) scontrol requeue "$SLURM_JOB_ID" ;;
  *) [ "${SLURM_RESTART_COUNT:-0}" -lt 100 ] && sleep 60 && scontrol requeue "$SLURM_JOB_ID" ;;
esac
