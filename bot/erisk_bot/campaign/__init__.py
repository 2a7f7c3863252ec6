"""The live campaign: poll, decide, commit, deliver."""
