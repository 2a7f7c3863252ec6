from tests.presets.support import model  # noqa: F401
