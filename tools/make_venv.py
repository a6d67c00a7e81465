"""Makes a virtual environment that sees the packages of the Python that runs this.

An installed PyTorch is then reused, even from another virtual environment, and pip fetches only
what is missing.
"""

import site
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

REQUIRED = [
    "pip>=23.1",
    "scikit-build-core>=0.10",
    "nanobind>=2.5",
    "cmake>=3.26",
    "ninja",
    "torch>=2.4",
    "numpy>=1.23",
    "tqdm>=4.57",
    "pytest",
    "pytest-xdist",
]
# From 3.1 on it would replace a NumPy 1, which exists up to Python 3.12.
OPENIMAGEIO = "OpenImageIO>=3.0.6.1" + (",<3.1" if sys.version_info < (3, 13) else "")
# The operators work without these, so a machine that is offline can do without them.
FILE_LIBRARIES = {
    "pillow>=9.0.1": "PNG and JPEG images",
    OPENIMAGEIO: "HDR, EXR and TIFF images",
    "mapbox-earcut>=1.0.1": "meshes with concave polygons",
    "trimesh>=3.9.36": "STL meshes",
}


def main(folder: Path) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("situ3d needs Python 3.10 or later; choose one with `make PYTHON=...`")
    if Path(sys.prefix) != folder:
        venv.create(folder, with_pip=find_spec("pip") is None, symlinks=True)
        packages = sysconfig.get_path("purelib", vars={"base": str(folder)})
        shared = [
            *site.getsitepackages(),
            *filter(None, [site.ENABLE_USER_SITE and site.USER_SITE]),
        ]
        lines = [f"import site; site.addsitedir({path!r})\n" for path in shared]
        Path(packages, "shared-packages.pth").write_text("".join(lines))

    install = [str(folder / "bin" / "python"), "-m", "pip", "install"]
    subprocess.run([*install, *REQUIRED], check=True)
    for package, files in FILE_LIBRARIES.items():
        if subprocess.run([*install, "--retries=0", package], capture_output=True).returncode:
            print(f"{package} could not be installed, so {files} may not load")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
