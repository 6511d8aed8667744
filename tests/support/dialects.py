"""Compiles every macro of the header under the warnings that strict projects turn on."""

from harness import PROGRAMS, build

EVERY_MACRO = PROGRAMS / "every_macro.c"
DIALECTS = [
    "-std=c99 -Wstrict-prototypes -Wmissing-prototypes",
    "-std=c++11 -xc++",
    "-std=c++20 -xc++",
]
STRICT = "-pedantic -Wshadow -Wconversion -Wundef -Wcast-qual -Wformat=2 -Wvla"


def check_strictly(folder, compiler, dialect):
    compiler, *target = compiler.split()
    for variant in "-O0", "-O2", "-DTT_DISABLE":
        # -x applies only to the files after it, and build() puts the flags last.
        flags = [*target, *STRICT.split(), *dialect.split(), variant]
        built = build("-c", folder / "built.o", *flags, EVERY_MACRO, compiler=compiler)
        assert (b"stapsdt" in built.read_bytes()) == (variant != "-DTT_DISABLE")
