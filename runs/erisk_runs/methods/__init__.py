"""Our stages: a file or a folder for each method."""
