"""The official metrics, their intervals, and why a run alerted."""

RANKS_AT = (1, 100, 500, 1000)  # the organisers rank the users after so many rounds
