"""What the linear scorers share. Playing a campaign needs only numpy and scipy.sparse."""
