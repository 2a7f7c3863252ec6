"""The eRisk server's protocol: its JSON, its two requests, and HTTP."""
