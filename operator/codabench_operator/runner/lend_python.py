"""A step of the image's build: makes a small copy of this Python that runs in any other image.

usage: python lend_python.py FOLDER

The copy has its own loader and libraries, and just enough modules for `send_counters.py`.
"""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path
from py_compile import PycInvalidationMode

SCRIPT = Path(__file__).with_name("send_counters.py")
# Prints the files that Python has loaded once it has run the script's imports.
_LIST_FILES = f"""
exec(open({str(SCRIPT)!r}).read(), {{"__name__": "imported"}})
import sys
for module in sys.modules.values():
    if module.__spec__ and module.__spec__.has_location:
        print(module.__file__)
for line in open("/proc/self/maps"):
    if " /" in line:
        print(line.split()[-1])
"""


def main(target: Path) -> None:
    python = Path(sys.executable).resolve()
    listed = subprocess.check_output([python, "-S", "-c", _LIST_FILES], env={"LC_ALL": "C"}, text=True)
    (target / "encodings").mkdir(parents=True)
    for path in map(Path, set(listed.split())):
        shutil.copy(path, target / _name_in_copy(path, python))
    # An entry's own image could have this file, and so run its code where the counters are sent.
    loader = target / "loader"
    loader.write_bytes(loader.read_bytes().replace(b"/etc/ld.so.preload\0", b"/proc/none/preload\0"))
    shutil.copy(SCRIPT, target)
    compileall.compile_dir(target, quiet=True, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)


def _name_in_copy(path: Path, python: Path) -> str:
    if path == python:
        return "python"
    if path.name.startswith("ld-"):
        return "loader"
    if path.parent.name == "encodings":
        return f"encodings/{path.name}"
    # The loader asks for `libz.so.1`, which is a link to a file such as `libz.so.1.2.13`.
    links = [it.name for it in path.parent.glob("*.so.*") if it.is_symlink() and os.path.samefile(it, path)]
    return min(links, default=path.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
