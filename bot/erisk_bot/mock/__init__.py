"""A stand-in for the eRisk server, on loopback, that misbehaves on request."""
