import zipfile

import pytest


def _write(root, files):
    files = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
    if root.suffix == ".zip":
        with zipfile.ZipFile(root, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    else:
        for name, data in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
    return root


@pytest.fixture(params=["", ".zip"], ids=["folder", "zip"])
def download(request, tmp_path):
    """Makes a download of {name: content}, once as a folder and once as a zip."""
    return lambda files, name="corpus": _write(tmp_path / f"{name}{request.param}", files)


@pytest.fixture
def file(tmp_path):
    """Makes one file."""
    return lambda name, content: _write(tmp_path, {name: content}) / name
