import os

# Tests run in parallel on tiny models, where a library's threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
