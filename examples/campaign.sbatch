#!/usr/bin/env bash
#SBATCH --job-name=erisk-bot
#SBATCH --time=04:00:00
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --requeue
#SBATCH --open-mode=append
# Submit from the folder that holds .env and models: sbatch campaign.sbatch
# The bot stops itself before the job's limit, and the job queues again until the campaign ends.
# Keep --max-time over 30 minutes short of --time: a POST in flight may take that long.

erisk-bot run --max-time 3h20m &
bot=$!
trap 'signalled=yes; kill -TERM "$bot"' TERM INT
# A signal ends `wait` early, while the bot is still on its way to a safe point.
while kill -0 "$bot" 2>/dev/null; do wait "$bot"; done
wait "$bot"
code=$?

[ "$signalled" ] && exit "$code"  # cancelled, or preempted, in which case Slurm requeues it
case $code in
  0 | 2) exit "$code" ;;  # finished, or in need of a person
  3) scontrol requeue "$SLURM_JOB_ID" ;;
  *) [ "${SLURM_RESTART_COUNT:-0}" -lt 100 ] && sleep 60 && scontrol requeue "$SLURM_JOB_ID" ;;
esac
