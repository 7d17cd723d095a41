"""Builds the stand-in for the CUDA runtime, and programs that use it."""

from pathlib import Path

from harness import BUILD, REAL_DRIVER, ROOT, run

from bench.machine import toolkit_program

PROGRAM = "tests/programs/runtime.c"
STAND_IN_SOURCE = ROOT / "standin/cudart/runtime.c"
COMPILE = ("cc", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}", f"-I{ROOT}/src")
DRIVER = (f"-L{BUILD}/standin", f"-Wl,-rpath-link={BUILD}/standin", "-lcuda")


def build_runtime(path: Path, major: int = 13) -> Path:
    script = path.with_name("versions.map")
    script.write_text(f"libcudart.so.{major} {{ global: cuda*; local: *; }};\n")
    linking = f"-Wl,-Bsymbolic,-soname={path.name},--version-script={script}"
    run(*COMPILE, "-shared", "-fPIC", STAND_IN_SOURCE, linking, "-o", path, *DRIVER)
    return path


def build_program(folder: Path, static: bool = False) -> Path:
    """On a real driver, with the real runtime."""
    if REAL_DRIVER:
        libraries = Path(toolkit_program("nvcc")).resolve().parent.parent / "lib64"
        runtime = libraries / ("libcudart_static.a" if static else "libcudart.so")
    elif static:
        runtime = folder / "runtime.o"
        run(*COMPILE, "-g0", "-fPIC", "-c", STAND_IN_SOURCE, "-o", runtime)
    else:
        runtime = build_runtime(folder / "libcudart.so.13")
    linking = (runtime, f"-Wl,-rpath={runtime.parent}", *DRIVER, "-ldl", "-lrt", "-lstdc++")
    run(*COMPILE, ROOT / PROGRAM, "-o", folder / "runtime", *linking)
    return folder / "runtime"
