#!/usr/bin/env bash
# Docker restarts on any exit code but 0. That cannot help a bot that is misconfigured (2), or that
# stopped at its own --max-time or --max-rounds (3), so for `run` those leave as 0.
[ "$1" = run ] || exec erisk-bot "$@"

erisk-bot "$@" &
bot=$!
trap 'signalled=yes; kill -TERM "$bot"' TERM INT
# A signal ends `wait` early, while the bot is still on its way to a safe point.
while kill -0 "$bot" 2>/dev/null; do wait "$bot"; done
wait "$bot"
code=$?
case $code$signalled in
  2 | 3) exit 0 ;;
  *) exit "$code" ;;
esac
